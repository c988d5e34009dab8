-- Frees a request's hold and charges what it used. Only a hold is charged, and so only once.

local spent, was_behind = catch_up()
local hold = release(given.id)
if not hold then return {spent, was_behind, 0} end

if given.cost > 0 then
  for i, entry in ipairs(given.known) do
    spent[i] = redis.call('HINCRBY', spend, entry[1], whole(given.cost))
  end
end
if given.tokens then
  local more = given.tokens - hold.tokens
  if more > 0 then
    count('t', more)
  elseif more < 0 and redis.call('HEXISTS', window, 't' .. hold.second) == 1 then
    redis.call('HINCRBY', window, 't' .. hold.second, whole(more))
  end
end
return {spent, was_behind, 1}
