-- Adds a batch to one part of the spend, within the bounds that `_spend/in_process.py` describes.
-- KEYS: this writer's last batch number; the number of rows by day. A day's rows are at DAYS:DAY.
-- ARGV: the batch's number, the seconds to remember it, the most rows in a day and in all. Then
-- four for each row: its day, its names, its names among the other users, and its amounts.

local writer, days = KEYS[1], KEYS[2]
local most_a_day, most = tonumber(ARGV[3]), tonumber(ARGV[4])

if (tonumber(redis.call('GET', writer)) or 0) >= tonumber(ARGV[1]) then return end
-- A full Redis refuses only a script's first write, so the batch is stored whole or not at all.
redis.call('SET', writer, ARGV[1], 'EX', ARGV[2])

local function sum(...)
  local sums = {}
  for _, amounts in ipairs({...}) do
    local i = 0
    for amount in string.gmatch(amounts, '%S+') do
      i = i + 1
      sums[i] = string.format('%.0f', (sums[i] or 0) + amount)
    end
  end
  return table.concat(sums, ' ')
end

local grew = false
for i = 5, #ARGV, 4 do
  local day, names = ARGV[i], ARGV[i + 1]
  local rows = days .. ':' .. day
  if redis.call('HEXISTS', rows, names) == 0 and redis.call('HLEN', rows) >= most_a_day then
    names = ARGV[i + 2]
  end
  local amounts = sum(redis.call('HGET', rows, names) or '', ARGV[i + 3])
  if redis.call('HSET', rows, names, amounts) == 1 then
    redis.call('HINCRBY', days, day, 1)
    grew = true
  end
end
if not grew then return end

local total = 0
for _, rows in ipairs(redis.call('HVALS', days)) do total = total + rows end
if total <= most then return end
local kept = redis.call('HKEYS', days)
table.sort(kept)
for i = 1, #kept - 1 do
  total = total - redis.call('HGET', days, kept[i])
  redis.call('HDEL', days, kept[i])
  redis.call('DEL', days .. ':' .. kept[i])
  if total <= most then break end
end
