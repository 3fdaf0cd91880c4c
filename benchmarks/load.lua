-- Posts the bodies in a file, in turn. Each pass over them is a step later, so no reading is sent twice.
-- Arguments: the file, the first time, the milliseconds that each connection waits between requests, and the step.
local bodies, start, sent, pause, step = {}, 0, 0, 0, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for body in file:read("*a"):gmatch("([^\30]+)") do
    local parts = {}
    for part in (body .. "@"):gmatch("([^@]*)@") do parts[#parts + 1] = part end
    bodies[#bodies + 1] = parts
  end
  start, pause, step = tonumber(args[2]), tonumber(args[3]), tonumber(args[4])
  if pause == 0 then delay = nil end
end

function delay()
  return pause * (0.5 + math.random())
end

function request()
  local time = string.format("%d", start + step * math.floor(sent / #bodies))
  local body = table.concat(bodies[sent % #bodies + 1], time)
  sent = sent + 1
  return wrk.format("POST", nil, nil, body)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"answered": %d, "failed": %d, "seconds": %f, "p99_ms": %f}\n', summary.requests,
    errors.status + errors.timeout + errors.read + errors.write, summary.duration / 1e6, latency:percentile(99) / 1e3))
end
