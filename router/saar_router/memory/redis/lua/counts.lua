-- KEYS: a table, and if it is a lasting one, the times at which those were written.

-- An earlier release sets an expiry with each write. A Redis that refuses writes is still read.
if KEYS[2] and redis.call('PTTL', KEYS[1]) >= 0 and redis.pcall('PERSIST', KEYS[1]) == 1 then
  redis.call('ZADD', KEYS[2], redis.call('TIME')[1] * 1000, KEYS[1])
end
return redis.call('HGETALL', KEYS[1])
