-- Precedes the parts of the script that stores a batch. `append` says what it is given.

local batch = cmsgpack.unpack(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Lua passes only a few thousand arguments at a time.
local function call_with_all(command, key, list)
  for first = 1, #list, 2000 do
    redis.call(command, key, unpack(list, first, math.min(first + 1999, #list)))
  end
end

local function fade(key, bound)
  local fields, sum = redis.call('HGETALL', key), 0
  for i = 2, #fields, 2 do sum = sum + fields[i] end
  local divisor = 1
  while sum / divisor > bound do divisor = divisor * 2 end
  if divisor == 1 then return end
  for i = 1, #fields, 2 do
    local count = fields[i + 1] / divisor
    if count < 0.01 then
      redis.call('HDEL', key, fields[i])
    else
      redis.call('HSET', key, fields[i], count)
    end
  end
end

local function add_counts(key, amounts, fade_above)
  for field, amount in pairs(amounts) do redis.call('HINCRBYFLOAT', key, field, amount) end
  if fade_above then fade(key, fade_above) end
end
