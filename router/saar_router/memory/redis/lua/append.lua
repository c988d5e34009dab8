-- KEYS: this writer's last batch number, four for `expiring`, three for `lasting`, then the
-- batch's tables, then its rosters.
-- ARGV: a MessagePack header, then two values for each trace: its id and its record.

local writer, FIXED_KEYS = KEYS[1], 8

if (tonumber(redis.call('GET', writer)) or 0) >= batch.number then return end

-- A full Redis refuses only a script's first write, so the batch is stored whole or not at all.
-- The number outlasts short-lived traces, since a batch counted twice would stay in the totals.
local marked = redis.pcall('SET', writer, batch.number, 'PX', math.max(batch.ttl, batch.presence))
if marked.err then
  if string.find(marked.err, 'OOM') then make_room() end
  return marked
end

if #ARGV > 1 then add_traces() end
for i, counts in ipairs(batch.tables) do
  local add = counts[1] and add_lasting_counts or add_expiring_counts
  add(KEYS[FIXED_KEYS + i], counts[2], counts[3])
end
for i, members in ipairs(batch.rosters) do
  update_roster(KEYS[FIXED_KEYS + #batch.tables + i], members)
end
