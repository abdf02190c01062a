# What the tests of the job commands add to those of file semantics: figures of
# blocks and nodes, and commands that stop halfway.

load user

three_nodes() { two_nodes && up c; }

# block_of PATH FILTER applies a jq filter to what locate says of a block.
block_of() { blockfs locate --json "$1" | jq --raw-output --compact-output ".[0] | $2"; }

# copies_of PATH prints a block's locations on one line.
copies_of() { attribute "$1" locations | paste -s -d ';'; }

# names_in DIR prints a listing on one line.
names_in() { find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs; }

# at_most GOT LIMIT
at_most() { (($1 <= $2)) || fail "got $1, want at most $2"; }

# exits STATUS PID checks how a background process ends.
exits() {
	local status=0
	wait "$2" 2>/dev/null || status=$?
	is "$status" "$1"
}

# all_succeed PID...
all_succeed() {
	local pid
	for pid; do wait "$pid" || return; done
}

# "${GATED[@]}" NAME STATUS is a command that prints NAME, and writes its process
# id to NAME.started. Once the file NAME.go is there, it exits with STATUS.
# shellcheck disable=SC2016,SC2034 # for another shell, and for the tests
GATED=(sh -c 'echo "$0"; echo $$ >"$0.started"; until [ -e "$0.go" ]; do sleep 0.02; done; exit "$1"')

has_started() { eventually 30 test -s "$1.started"; }

# is_waiting PID returns once a thread of a process is stuck in a request to its node.
is_waiting() { eventually 30 thread_stays_in_request "$1"; }

thread_stays_in_request() {
	for _ in {1..3}; do
		grep -qs request_wait_answer "/proc/$1"/task/*/wchan || return
		sleep 0.02
	done
}
