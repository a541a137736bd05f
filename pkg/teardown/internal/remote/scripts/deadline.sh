# A deadline for a command that may hang on storage that is gone.

# within SECONDS COMMAND...: kills the command when its time is up, and then exits 124 without waiting for it.
# timeout would not do: that of uutils waits for ever for a process that is stuck in the kernel, has another
# exit status than GNU's, and in some releases sends no SIGKILL or refuses a path that is not UTF-8.
within() {
  sleep "$1" &
  timer=$!
  shift
  (
    "$@" &
    trap 'kill -s KILL $!; exit 124' TERM
    status=0
    wait $! || status=$?
    kill -s KILL "$timer" 2>/dev/null || :
    exit "$status"
  ) &
  waiter=$!
  if wait "$timer" 2>/dev/null; then kill "$waiter" 2>/dev/null || :; fi
  wait "$waiter"
}
