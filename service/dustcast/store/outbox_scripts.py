"""The outbox's atomic steps. Each touches one shard, and reads Redis's clock so that all workers agree on the time.

A script whose first write is a removal may go on writing when Redis is full, so a full Redis still delivers.
"""

QUEUE_KEYS = ("lanes", "due", "waiting", "state", "failures", "failed", "told", "digest")

_PRELUDE = f"""
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local names = {{{", ".join(map(repr, QUEUE_KEYS))}}}

local function queue(number)
  local keys = {{}}
  for i, name in ipairs(names) do keys[name] = KEYS[(number - 1) * #names + i] end
  return keys
end

local function load(hash, lane)
  return cjson.decode(redis.call('HGET', hash, lane) or '[]')
end

local function save(hash, lane, list)
  if #list == 0 then redis.call('HDEL', hash, lane) else redis.call('HSET', hash, lane, cjson.encode(list)) end
end

local function paused(q)
  return tonumber(redis.call('HGET', q.state, 'paused_until') or 0) > now
end

local function enqueue(q, message, position)
  if redis.call('ZADD', q.waiting, 'NX', message.since, message.id) == 0 then return end
  local lane = load(q.lanes, message.lane)
  table.insert(lane, math.min(position or math.huge, #lane + 1), message)
  save(q.lanes, message.lane, lane)
  redis.call('ZADD', q.due, 'NX', now, message.lane)
end

local function forget_failures(q, lanes)
  for _, lane in ipairs(lanes) do
    redis.call('ZREM', q.failed, lane)
    redis.call('HDEL', q.failures, lane)
  end
end
"""

# KEYS: queues, then the event stream. Gives the number of events, then 1 for each queue that has work due.
POLL = (
    _PRELUDE
    + """
local found = {redis.call('XLEN', KEYS[#KEYS])}
for number = 1, (#KEYS - 1) / #names do
  local q = queue(number)
  local due = #redis.call('ZRANGEBYSCORE', q.due, '-inf', now, 'LIMIT', 0, 1) > 0
  found[number + 1] = due and not paused(q) and 1 or 0
end
return found
"""
)

# KEYS: queues, then the event stream. ARGV: which queues are chats, then the routes.
# Whoever removes an event from the stream routes it, so it is routed once and in order.
ROUTE = (
    _PRELUDE
    + """
local chats = cjson.decode(ARGV[1])
for i = 2, #ARGV do
  local route = cjson.decode(ARGV[i])
  local message = route.message
  if redis.call('XDEL', KEYS[#KEYS], route.entry) == 1 then
    for number, wanted in ipairs(route.wanted) do
      local q = queue(number)
      if wanted or redis.call('ZSCORE', q.told, message.lane) then
        if route.final then redis.call('ZREM', q.told, message.lane)
        else redis.call('ZADD', q.told, now, message.lane) end
        if chats[number] then
          redis.call('HSET', q.digest, message.lane, cjson.encode(message))
          redis.call('HSETNX', q.state, 'digest_since', message.since)
        else
          enqueue(q, message)
        end
      end
    end
  end
end
"""
)

ENQUEUE = _PRELUDE + "enqueue(queue(1), cjson.decode(ARGV[1]))"
ENQUEUE_NOW = _PRELUDE + "local new = cjson.decode(ARGV[1]); new.queued, new.since = now, now; enqueue(queue(1), new)"

# ARGV: how many, the lease. Gives the time, the fingerprint of an address that is gone, then the messages.
CLAIM = (
    _PRELUDE
    + """
local q = queue(1)
local claimed = {now, redis.call('HGET', q.state, 'gone') or ''}
if paused(q) then return claimed end
for _, name in ipairs(redis.call('ZRANGEBYSCORE', q.due, '-inf', now, 'LIMIT', 0, ARGV[1])) do
  redis.call('ZREM', q.due, name)
  redis.call('ZADD', q.due, now + ARGV[2], name)
  local lane = load(q.lanes, name)
  lane[1].attempts = lane[1].attempts + 1
  save(q.lanes, name, lane)
  table.insert(claimed, cjson.encode(lane[1]))
end
return claimed
"""
)

# ARGV: lanes and messages to keep in the record of failures, then the verdicts.
# A message's count of attempts is its lease: a worker that lost it can report success, and nothing else.
SETTLE = (
    _PRELUDE
    + """
local q = queue(1)

local function record_failure(message)
  local failures = load(q.failures, message.lane)
  message.failed = now
  table.insert(failures, message)
  if #failures > tonumber(ARGV[2]) then table.remove(failures, 1) end
  save(q.failures, message.lane, failures)
  redis.call('ZADD', q.failed, now, message.lane)
  forget_failures(q, redis.call('ZRANGE', q.failed, 0, -1 - ARGV[1]))
end

local function supersede_failures(message)
  local failures = load(q.failures, message.lane)
  for _, failure in ipairs(failures) do
    if failure.queued <= message.queued then failure.superseded = true end
  end
  save(q.failures, message.lane, failures)
end

local function settle(verdict, lane, position)
  local message, outcome = lane[position], verdict.outcome
  if outcome ~= 'delivered' and message.attempts ~= verdict.attempts then return end
  redis.call('ZREM', q.due, message.lane)
  if outcome ~= 'sending' then redis.call('HINCRBY', q.state, outcome, 1) end
  if verdict.error ~= '' then message.error = verdict.error end
  if verdict.error ~= '' then redis.call('HSET', q.state, 'error', verdict.error) end
  if not verdict.sent then message.attempts = message.attempts - 1 end
  local due = now + verdict.delay
  if outcome == 'delivered' or outcome == 'failed' then
    table.remove(lane, position)
    redis.call('ZREM', q.waiting, message.id)
    if outcome == 'failed' then record_failure(message) else supersede_failures(message) end
    -- A chat's refusal stays in view until a digest arrives. Other queues have many shards, some of them quiet.
    local cleared = outcome == 'delivered' or message.type ~= 'digest'
    if cleared and redis.call('EXISTS', q.waiting) == 0 then redis.call('HDEL', q.state, 'error') end
    due = lane[1] and now
  end
  if outcome ~= 'sending' then save(q.lanes, message.lane, lane) end
  if due then redis.call('ZADD', q.due, due, message.lane) end
end

for i = 3, #ARGV do
  local verdict = cjson.decode(ARGV[i])
  local lane = load(q.lanes, verdict.lane)
  for position, message in ipairs(lane) do
    if message.id == verdict.id then
      settle(verdict, lane, position)
      break
    end
  end
end
"""
)

PAUSE = (
    _PRELUDE
    + """
local q = queue(1)
local before = tonumber(redis.call('HGET', q.state, 'paused_until') or 0)
redis.call('HSET', q.state, 'paused_until', math.max(before, now + ARGV[1]))
"""
)

# ARGV: a wait. Whatever is due later than that is due now.
HURRY = (
    _PRELUDE
    + """
local q = queue(1)
for _, lane in ipairs(redis.call('ZRANGEBYSCORE', q.due, now + ARGV[1] + 1, '+inf')) do
  redis.call('ZADD', q.due, now, lane)
end
"""
)

# KEYS: the queue they failed in, the queue to try. ARGV: the lane, then ids. They go to the front of the lane.
RESEND = (
    _PRELUDE
    + """
local from, to = queue(1), queue(2)
local chosen, kept, moved = {}, {}, 0
for i = 2, #ARGV do chosen[ARGV[i]] = true end
for _, message in ipairs(load(from.failures, ARGV[1])) do
  if chosen[message.id] then
    moved = moved + 1
    message.since, message.attempts, message.failed, message.superseded = now, 0, 0, false
    enqueue(to, message, moved)
  else
    table.insert(kept, message)
  end
end
if #kept == 0 then forget_failures(from, {ARGV[1]}) else save(from.failures, ARGV[1], kept) end
return moved
"""
)

# ARGV: how long failures are kept, how long a silent alert is remembered. Gives how many lanes and failures remain.
TRIM = (
    _PRELUDE
    + """
local q = queue(1)
forget_failures(q, redis.call('ZRANGEBYSCORE', q.failed, '-inf', now - ARGV[1]))
redis.call('ZREMRANGEBYSCORE', q.told, '-inf', now - ARGV[2])
return redis.call('ZCARD', q.due) + redis.call('ZCARD', q.failed)
"""
)

# ARGV: the configured labels. Gives the time, then every known label and when it was last configured.
REGISTER = (
    _PRELUDE
    + """
for _, label in ipairs(ARGV) do
  redis.call('ZREM', KEYS[1], label)
  redis.call('ZADD', KEYS[1], now, label)
end
return {now, redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')}
"""
)

# KEYS: queues, then the event stream. Gives a row for the stream, then one for each queue.
STATUS = (
    _PRELUDE
    + """
local first = redis.call('XRANGE', KEYS[#KEYS], '-', '+', 'COUNT', 1)[1]
local rows = {{redis.call('XLEN', KEYS[#KEYS]), first and now - string.match(first[1], '%d+') or 0}}
for number = 1, (#KEYS - 1) / #names do
  local q = queue(number)
  local oldest = redis.call('ZRANGE', q.waiting, 0, 0, 'WITHSCORES')[2]
  local state = redis.call('HMGET', q.state, 'digest_since', 'gone', 'delivered', 'retried', 'failed', 'error')
  rows[number + 1] = {
    redis.call('ZCARD', q.waiting), now - (oldest or now), now - (state[1] or now), state[2] or '',
    tonumber(state[3] or 0), tonumber(state[4] or 0), tonumber(state[5] or 0), state[6] or '',
  }
end
return rows
"""
)

# ARGV: pairs of an alert and the message of it that went into a digest. A newer message stays for the next one.
CLEAR_DIGEST = (
    _PRELUDE
    + """
local q = queue(1)
redis.call('HDEL', q.state, 'digest_since')
for i = 1, #ARGV, 2 do
  local held = redis.call('HGET', q.digest, ARGV[i])
  if held and cjson.decode(held).id == ARGV[i + 1] then redis.call('HDEL', q.digest, ARGV[i]) end
end
if redis.call('EXISTS', q.digest) == 1 then redis.call('HSET', q.state, 'digest_since', now) end
"""
)
