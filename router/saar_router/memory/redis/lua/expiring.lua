-- Traces, bounded in count and age, and the tables that expire as they do.
-- A record is a line with the names of its indexes, then the trace.

local traces, times, entries, lowered_limit = unpack(KEYS, 2, 5)
local MOST_DROPPED, FEWEST_KEPT, LOWERED_SECONDS = 1000, 1000, 600

local function add_index_entries(list, id, record, score)
  for name in string.gmatch(string.match(record, '^[^\n]*'), '[^\t]+') do
    list[#list + 1] = score
    list[#list + 1] = name .. '\t' .. id
  end
end

local function drop_oldest_traces(count)
  if count <= 0 then return end
  local last = math.min(count, MOST_DROPPED) - 1
  local ids, listed = redis.call('ZRANGE', times, 0, last), {}
  for i, record in ipairs(redis.call('HMGET', traces, unpack(ids))) do
    add_index_entries(listed, ids[i], record or '')
  end
  call_with_all('ZREM', entries, listed)
  call_with_all('HDEL', traces, ids)
  redis.call('ZREMRANGEBYRANK', times, 0, last)
end

local function add_traces()
  -- Redis may have evicted one of the three, which would leave the others to grow.
  if redis.call('EXISTS', traces, times, entries) < 3 then
    redis.call('UNLINK', traces, times, entries)
  end
  -- The empty entry keeps that key alive when no trace has an index.
  local timed, listed = {}, {'0', ''}
  local score = string.format('%d', now)
  for i = 2, #ARGV, 2 do
    timed[i - 1], timed[i] = score, ARGV[i]
    add_index_entries(listed, ARGV[i], ARGV[i + 1], '0')
  end
  redis.call('HSET', traces, unpack(ARGV, 2))
  call_with_all('ZADD', times, timed)
  call_with_all('ZADD', entries, listed)
  local limit = math.min(batch.max_traces, tonumber(redis.call('GET', lowered_limit)) or math.huge)
  local expired = redis.call('ZCOUNT', times, '-inf', now - batch.ttl)
  drop_oldest_traces(math.max(expired, redis.call('ZCARD', times) - limit))
  for _, key in ipairs({traces, times, entries}) do redis.call('PEXPIRE', key, batch.ttl) end
end

-- In a full Redis, traces give way to the records that locks depend on.
local function make_room()
  local count = redis.call('ZCARD', times)
  local kept = math.max(FEWEST_KEPT, math.floor(count / 2))
  if count <= kept then return end
  drop_oldest_traces(count - kept)
  redis.call('SET', lowered_limit, kept, 'EX', LOWERED_SECONDS)
end

local function add_expiring_counts(key, amounts, fade_above)
  add_counts(key, amounts, fade_above)
  redis.call('PEXPIRE', key, batch.ttl)
end
