-- KEYS: the session. ARGV: lifetime in ms, expected version, new version, state, claim's seconds.

local version, last_used, state = load_session(KEYS[1])
-- The command is sent again when the connection breaks before its reply.
-- A claim that expects its own version is a renewal.
if version == ARGV[3] and version ~= ARGV[2] then return 1 end
if (version or '') ~= ARGV[2] then return 0 end
local claim = '\n' .. (redis.call('TIME')[1] + ARGV[5]) .. '\n' .. ARGV[4]
store_session(KEYS[1], ARGV[1], ARGV[3], last_used or '', state or '', claim)
return 1
