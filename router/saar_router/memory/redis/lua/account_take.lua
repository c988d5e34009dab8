-- Checks a request against its limits, and reserves for it, by the rules of `_accounts/tally.py`.
-- A request that has its hold already only changes the amount, so the script is safe to repeat.

for _, id in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', whole(now))) do release(id) end
local spent, was_behind = catch_up()
local hold = find_hold(given.id)
if hold then put_hold(given.id, hold, 0) end

local money, users = nil, {}
for i, entry in ipairs(given.known) do
  users[i] = entry[1]
  if given.beyond and money ~= 'budget' then
    local left = given.budgets[i] + given.beyond - spent[i]
    if left <= 0 then
      money = 'budget'
    elseif tonumber(redis.call('HGET', holds, 'sum:' .. users[i]) or 0) >= left then
      money = 'reserved'
    end
  end
end

local used, counts = {r = 0, t = 0}, {}
local fields = (given.requests or given.tokens) and redis.call('HGETALL', window) or {}
for i = 1, #fields, 2 do
  local kind, past = string.sub(fields[i], 1, 1), tonumber(string.sub(fields[i], 2))
  -- A second may lie in the future after a failover to a server whose clock is behind.
  if past <= second - given.window or past > second then
    redis.call('HDEL', window, fields[i])
  else
    used[kind], counts[fields[i]] = used[kind] + fields[i + 1], fields[i + 1]
  end
end

local function wait_for(kind, limit)
  local left, wait = used[kind], 0
  while limit and left >= limit and wait < given.window do
    wait = wait + 1
    left = left - (counts[kind .. (second - given.window + wait)] or 0)
  end
  return wait
end

local obstacle, retry_after = nil, 0
if money == 'budget' and not given.moves_down then
  obstacle = money
elseif not hold then
  local requests, tokens = wait_for('r', given.requests), wait_for('t', given.tokens)
  retry_after = math.max(requests, tokens)
  if retry_after > 0 then
    obstacle = tokens > requests and 'tokens' or 'requests'
  elseif given.concurrency and redis.call('ZCARD', leases) >= given.concurrency then
    obstacle = 'concurrency'
  end
end
if not obstacle and money == 'reserved' then obstacle = money end

if not obstacle then
  if not hold then
    hold = {users = users, amount = 0, second = second, tokens = 0}
    if given.requests then
      count('r', 1)
      used.r = used.r + 1
    end
    if given.tokens then
      count('t', given.prompt)
      used.t, hold.tokens = used.t + given.prompt, given.prompt
    end
  end
  put_hold(given.id, hold, money and 0 or given.amount)
end
return {spent, was_behind, obstacle or '', retry_after, used.r, used.t, hold and hold.amount or 0}
