-- Rosters: who was seen, and when.

local function update_roster(key, members)
  for member, present in pairs(members) do
    if present then redis.call('ZADD', key, now, member) else redis.call('ZREM', key, member) end
  end
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now - batch.presence)
  redis.call('ZREMRANGEBYRANK', key, 0, -batch.max_members - 1)
  redis.call('PEXPIRE', key, batch.presence)
end
