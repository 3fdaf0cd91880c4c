#!/bin/sh
# Runs the Redis or Valkey command that it is given, in the server's folder. Docker Compose uses it too.
# A power cut can tear the end of the append-only file, and the server would then refuse to start.
last=$(ls appendonlydir/*.incr.aof 2>/dev/null | sort -t . -k 3 -n | tail -n 1)
checker=${1%-server}-check-aof
if [ -n "$last" ] && ! "$checker" "$last" >/dev/null; then
  cp "$last" "torn-$(date +%s).aof" && echo y | "$checker" --fix "$last"
fi
exec "$@"
