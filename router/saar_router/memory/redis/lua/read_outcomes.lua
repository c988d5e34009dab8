-- KEYS: records of outcomes, all in one part.

return redis.call('MGET', unpack(KEYS))
