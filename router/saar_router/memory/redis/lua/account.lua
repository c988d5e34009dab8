-- Precedes the scripts on a caller's account. Money is in billionths.
-- KEYS: the holds and their sums, the holds' leases, the last minute's counts, a period's spend.
-- ARGV: one document. Its `known` has, by user, what the router knows to have been spent.

local holds, leases, window, spend = unpack(KEYS)
local given = cmsgpack.unpack(ARGV[1])
local time = redis.call('TIME')
local second = tonumber(time[1])
local now = second * 1000 + math.floor(time[2] / 1000)

-- Lua would write a large number with an exponent.
local function whole(number) return string.format('%d', number) end

local function add_reserved(hold, amount)
  if amount == 0 then return end
  for _, user in ipairs(hold.users) do
    if redis.call('HINCRBY', holds, 'sum:' .. user, whole(amount)) <= 0 then
      redis.call('HDEL', holds, 'sum:' .. user)
    end
  end
end

local function find_hold(id)
  local packed = redis.call('HGET', holds, id)
  return packed and cmsgpack.unpack(packed)
end

local function put_hold(id, hold, amount)
  add_reserved(hold, amount - hold.amount)
  hold.amount = amount
  redis.call('HSET', holds, id, cmsgpack.pack(hold))
  redis.call('ZADD', leases, whole(now + given.lease), id)
  redis.call('PEXPIRE', holds, 2 * given.lease)
  redis.call('PEXPIRE', leases, 2 * given.lease)
end

local function release(id)
  local hold = find_hold(id)
  redis.call('ZREM', leases, id)
  if hold then
    redis.call('HDEL', holds, id)
    add_reserved(hold, -hold.amount)
  end
  return hold
end

local function count(kind, amount)
  redis.call('HINCRBY', window, kind .. second, whole(amount))
  redis.call('EXPIRE', window, given.window)
end

-- Raises the spend to what is known. Returns it by user, and whether Redis was behind.
local function catch_up()
  local spent, was_behind = {}, 0
  for i, entry in ipairs(given.known) do
    local user, known = unpack(entry)
    local stored = tonumber(redis.call('HGET', spend, user))
    if known > (stored or 0) or (user == '' and not stored) then
      redis.call('HSET', spend, user, whole(known))
      redis.call('EXPIRE', spend, given.lifetime)
      was_behind = 1
    end
    spent[i] = math.max(stored or 0, known)
  end
  return spent, was_behind
end
