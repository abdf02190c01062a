# Processes that a test pauses halfway, waits for, or runs as another user.

# py CODE PATH... runs Python, with the names that snippet.py provides.
py() { python3 "$BATS_TEST_DIRNAME/snippet.py" "$@"; }

# start CODE PATH... is py in the background, as process $!. It returns once the
# code has called pause().
start() {
	python3 "$BATS_TEST_DIRNAME/snippet.py" "$@" 3>&- &
	eventually 30 test -e "$WORK/paused.$!"
}

# finish PID lets a paused process go on, and checks that it succeeds.
finish() { kill -USR1 "$1" && wait "$1"; }

# "${GATED[@]}" NAME STATUS is a command that prints NAME, and writes its process
# id to the file NAME.started. Once the file NAME.go exists, it exits with STATUS.
# shellcheck disable=SC2016,SC2034 # for another shell, and for the tests
GATED=(sh -c 'echo "$0"; echo $$ >"$0.started"; until [ -e "$0.go" ]; do sleep 0.02; done; exit "$1"')

# has_started NAME waits for such a command to start.
has_started() { eventually 30 test -s "$1.started"; }

# exits STATUS PID checks how a background process ends.
exits() {
	local status=0
	wait "$2" 2>/dev/null || status=$?
	is "$status" "$1"
}

# end_with SIGNAL PID checks that a signal ends a background process.
end_with() {
	kill -s "$1" "$2"
	exits $((128 + $(kill -l "$1"))) "$2"
}

# all_succeed PID...
all_succeed() {
	local pid
	for pid; do wait "$pid" || return; done
}

# waits PID returns once the main thread of a process is blocked in a request to its node.
waits() { eventually 30 stays_in_request 5 "/proc/$1/wchan"; }

# any_thread_waits PID is waits for a Go program, which may make the request on any thread.
any_thread_waits() { eventually 30 stays_in_request 3 "/proc/$1/task/*/wchan"; }

# stays_in_request TIMES PATTERN looks several times at the wchan files that match a
# pattern, to tell a request that is blocked from one that is merely under way.
stays_in_request() {
	local i
	for ((i = 0; i < $1; i++)); do
		# shellcheck disable=SC2086 # it is a pattern
		grep -qs request_wait_answer $2 || return
		sleep 0.02
	done
}

# as_uid UID COMMAND... runs a command as a user who is in no group but that of the same number.
as_uid() { setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"; }
