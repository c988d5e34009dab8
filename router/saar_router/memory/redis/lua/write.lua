-- KEYS: owners, then perhaps a session.
-- ARGV: lifetime in ms, the time of the write, 1 if it is being retried, each owner, then for a
-- session its version, time of last use, state, and 1 if the state counts under any version.
-- An owner's record is two lines: the time of the write, and the owner.
-- Returns, for a retried write, how many of the owners were missing or older.

local ttl, time, retried = unpack(ARGV, 1, 3)
local owners = #KEYS
if #ARGV > #KEYS + 3 then
  owners = owners - 1
  local key = KEYS[#KEYS]
  local new_version, new_last_used, new_state, any_version = unpack(ARGV, owners + 4)
  local version, last_used, _, claim = load_session(key)
  if (tonumber(last_used) or 0) <= tonumber(new_last_used) then
    if not version or version == new_version then
      store_session(key, ttl, new_version, new_last_used, new_state, '')
    elseif any_version == '1' then
      store_session(key, ttl, version, new_last_used, new_state, claim)
    end
  end
end

-- Whether `record` is of another pool's unbroken call, or has met one. A pool comes first in it.
local function is_rival(record, owner)
  local pool = string.match(record, '\n({"pool":"[^"]*")')
  if not pool then return false end
  if string.find(record, '"claimants":2', 1, true) then return true end
  return string.sub(owner, 1, #pool) ~= pool and not string.find(record, '"broken":true', 1, true)
end

local lacked = 0
for i = 1, owners do
  local owner = ARGV[i + 3]
  local is_call = string.find(owner, '"claimants":', 1, true)
  local record = (is_call or retried == '1') and redis.call('MGET', KEYS[i])[1] or ''
  local stored = time .. '\n' .. owner
  -- After an outage, routers retry in any order. Otherwise arrival tells the order better than
  -- their estimates of the time do.
  local lead = retried == '1' and (tonumber(string.match(record, '^[^\n]*')) or 0) - time or 0
  local is_late = lead > 0
  if lead < 0 then lacked = lacked + 1 end
  if is_late then stored, record, owner = record, stored, string.match(record, '\n(.*)') or '' end
  local is_contested = is_call and is_rival(record, owner)
  if is_contested then stored = string.gsub(stored, '"claimants":1', '"claimants":2') end
  if is_contested or not is_late then redis.call('SET', KEYS[i], stored, 'PX', ttl) end
end
return lacked
