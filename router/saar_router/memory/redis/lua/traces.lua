-- KEYS: the traces, their times, their index entries.
-- ARGV: lifetime in ms, then either an id, or an index, the id to continue past (or nothing),
-- the limit, and 1 for the newest first.
-- Returns those that have not expired, each as its id and its record.

local time = redis.call('TIME')
local oldest = time[1] * 1000 + time[2] / 1000 - ARGV[1]

local function fetch(id)
  local stored = tonumber(redis.call('ZSCORE', KEYS[2], id))
  local record = stored and stored > oldest and redis.call('HGET', KEYS[1], id)
  return record and {id, record} or nil
end

if #ARGV == 2 then return {fetch(ARGV[2])} end

local prefix, after, limit = ARGV[2] .. '\t', ARGV[3], tonumber(ARGV[4])
local command, from, to = 'ZRANGEBYLEX', '[' .. prefix, '(' .. ARGV[2] .. '\n'
if ARGV[5] == '1' then command, from, to = 'ZREVRANGEBYLEX', to, from end
if after ~= '' then from = '(' .. prefix .. after end

-- An expired trace keeps its entries until a later batch drops it.
local page = {}
while #page < limit do
  local entries = redis.call(command, KEYS[3], from, to, 'LIMIT', 0, limit - #page)
  if #entries == 0 then break end
  for _, entry in ipairs(entries) do page[#page + 1] = fetch(string.sub(entry, #prefix + 1)) end
  from = '(' .. entries[#entries]
end
return page
