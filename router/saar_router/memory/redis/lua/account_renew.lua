-- Renews a router's holds at their latest amounts, and makes those anew that Redis lacks.

for _, entry in ipairs(given.holds) do
  local id, users, amount = unpack(entry)
  put_hold(id, find_hold(id) or {users = users, amount = 0, second = second, tokens = 0}, amount)
end
return {catch_up()}
