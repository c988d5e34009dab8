-- Counts that never expire, within the bounds that `_ledger/lasting.py` describes.
-- Two sorted sets hold when each table, and each row of the totals, was last written.

local table_times, row_times, totals = unpack(KEYS, 6, 8)

local function row_of(field) return string.match(field, '|(.*)') or '' end

local function without_caller(row) return string.match(row, '^[^|]*|[^|]*|') or '||' end

local function merge_old_rows()
  redis.call('ZREMRANGEBYRANK', row_times, 0, -batch.kept_rows - 1)
  local kept, in_use = {}, {}
  for _, row in ipairs(redis.call('ZRANGE', row_times, 0, -1)) do
    kept[row], in_use[without_caller(row)] = true, true
  end
  for _, field in ipairs(redis.call('HKEYS', totals)) do
    local row = row_of(field)
    if not (kept[row] or in_use[row] or row == '||') then
      local wider = in_use[without_caller(row)] and without_caller(row) or '||'
      local name = string.match(field, '^[^|]*')
      redis.call('HINCRBYFLOAT', totals, name .. '|' .. wider, redis.call('HGET', totals, field))
      redis.call('HDEL', totals, field)
    end
  end
end

local function bound_totals(amounts)
  local rows = {}
  for field in pairs(amounts) do rows[row_of(field)] = true end
  for row in pairs(rows) do redis.call('ZADD', row_times, now, row) end
  if redis.call('ZCARD', row_times) > batch.max_rows then merge_old_rows() end
end

local function add_lasting_counts(key, amounts, fade_above)
  add_counts(key, amounts, fade_above)
  -- An earlier release sets an expiry with each write.
  redis.call('PERSIST', key)
  if key == totals then bound_totals(amounts) end
  if redis.call('ZADD', table_times, now, key) == 0 then return end
  for _, oldest in ipairs(redis.call('ZRANGE', table_times, 0, -batch.max_tables - 1)) do
    redis.call('UNLINK', oldest)
    redis.call('ZREM', table_times, oldest)
  end
end
