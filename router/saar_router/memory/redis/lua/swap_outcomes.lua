-- Replaces each record that is still as it was read, and adds what that changes to its days' sums.
-- KEYS: the records, then the days. ARGV: the changes, and the lifetimes in s of records and days.
-- A change is the old record, the new one, and additions: which of the days, a field, an amount.
-- Returns the places of the records that were left as they are.

local changes, lost = cmsgpack.unpack(ARGV[1]), {}
for i, change in ipairs(changes) do
  if (redis.call('GET', KEYS[i]) or '') == change[1] then
    redis.call('SET', KEYS[i], change[2], 'EX', ARGV[2])
    for _, addition in ipairs(change[3]) do
      redis.call('HINCRBYFLOAT', KEYS[#changes + addition[1]], addition[2], addition[3])
    end
  else
    lost[#lost + 1] = i
  end
end
for i = #changes + 1, #KEYS do redis.call('EXPIRE', KEYS[i], ARGV[3]) end
return lost
