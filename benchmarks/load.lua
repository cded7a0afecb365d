-- wrk script. Arguments: the kind of request, a file of user ids, a file of item ids, the mean pause in milliseconds,
-- and a query for lists.
local kind, users, items, query, waiting_user
local json = {["Content-Type"] = "application/json"}

local function lines(path)
   local found = {}
   for line in io.lines(path) do found[#found + 1] = line end
   return found
end

local function any(values) return values[math.random(#values)] end

local function list(user) return wrk.format("GET", "/v1/users/" .. user .. "/recommendations" .. query) end

local function rate(user)
   local body = string.format('{"user_id":"%s","item_id":"%s","rating":%d}', user, any(items), math.random(5))
   return wrk.format("POST", "/v1/ratings", json, body)
end

function init(arguments)
   kind, users, items = arguments[1], lines(arguments[2]), lines(arguments[3])
   query = arguments[5] ~= "" and "?" .. arguments[5] or ""
   json.Authorization = wrk.headers.Authorization
   math.randomseed(os.time())
   local pause = tonumber(arguments[4])
   if pause > 0 then delay = function() return math.floor(2 * pause * math.random() + 0.5) end end
end

function request()
   if kind == "list" then return list(any(users)) end
   if kind == "rate" then return rate(any(users)) end
   local user = waiting_user  -- "rate, then list", for one connection
   waiting_user = not user and any(users) or nil
   return user and list(user) or rate(waiting_user)
end

function done(summary, latency)
   local errors = summary.errors
   io.write(string.format("result %f %f %d\n", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
                          errors.status + errors.timeout + errors.read + errors.write + errors.connect))
end
