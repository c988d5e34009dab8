-- KEYS: the live router processes. ARGV: this one, and for how many seconds it counts as live.
-- Returns their number, this second, and the second in which this one was last heard of.

local now = redis.call('TIME')[1]
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
local last = redis.call('ZSCORE', KEYS[1], ARGV[1])
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
return {redis.call('ZCARD', KEYS[1]), tonumber(now), tonumber(last or 0)}
