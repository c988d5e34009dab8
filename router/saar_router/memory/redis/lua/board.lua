-- KEYS: a pool's board. ARGV: the last post seen, a new post or nothing, most posts, lifetime in s.

if ARGV[2] ~= '' then
  redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[3], '*', 'news', ARGV[2])
  redis.call('EXPIRE', KEYS[1], ARGV[4])
end
local newest = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local posts = {}
if newest and newest[1] ~= ARGV[1] then
  posts = redis.call('XRANGE', KEYS[1], ARGV[1] == '' and '-' or ARGV[1], '+')
  -- After a failover to a server whose clock is behind, the last post seen lies in the future.
  if #posts == 0 then posts = {newest} end
end
return {redis.call('TIME'), posts}
