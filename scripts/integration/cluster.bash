# Real nodes for bats tests. Node NAME is mounted on $WORK/NAME, with its state
# in $WORK/NAME.state. The first to start founds the cluster, and tests call it a.
# Run under scripts/isolate.

bats_require_minimum_version 1.5.0

setup() {
	[[ -v BLOCKFS_TEST_PASSTHROUGH ]] || fail "run this under scripts/isolate"
	PATH=$BATS_TEST_DIRNAME/../../bin:$PATH
	WORK=$BATS_TEST_TMPDIR
	# shellcheck disable=SC2034 # for the tests
	A=$WORK/a B=$WORK/b C=$WORK/c L=$WORK/local
	export BLOCKFS_SECRET_FILE=$WORK/secret XDG_STATE_HOME=$WORK/xdg
	FOUNDER=
	mkdir "$L"
	cd "$WORK" || return
}

# Every test ends by stopping its nodes cleanly, and looking at what they left.
teardown() { stop_cluster; }

stop_cluster() {
	cd / || return
	local log name result=0
	for log in "$WORK"/*.state/log; do
		name=$(basename "${log%.state/log}")
		[[ -e $log && $name != "$FOUNDER" ]] || continue
		retire "$name" || result=1
	done
	[[ -z $FOUNDER ]] || retire "$FOUNDER" || result=1
	! mountpoint -q "$WORK" || umount --lazy "$WORK"
	return $result
}

retire() {
	local state=$WORK/$1.state pid result=0
	if pid=$(pid_of "$1"); then
		kill -CONT "$pid"
		kill "$pid"
		eventually 15 is_stopped "$1" || { kill -KILL "$pid" && result=1; }
	fi
	umount --lazy "$WORK/$1" 2>/dev/null || true
	sed "s/^/$1: /" "$state/log" | tail -n 20 # shown if the test fails
	! grep -qE '^(panic|fatal error|blockfs: error)|DATA RACE' "$state/log" || result=1
	return $result
}

# up NAME [FLAG...] starts a node, or starts it again, on a host of its own.
up() {
	local name=$1 join=()
	shift
	[[ ${FOUNDER:=$name} == "$name" ]] || join=(--join 127.0.0.1:7740)
	mount_node "$name" "${join[@]}" "$@"
}

# mount_node NAME [FLAG...] is up, with no --join.
mount_node() {
	local name=$1
	shift
	mkdir -p "$WORK/$name" 2>/dev/null || true # a dead mount may be there
	"${CONFINED:-command}" blockfs mount "$WORK/$name" --name "$name" --host "$name" --state-dir "$WORK/$name.state" "$@"
}

# CONFINED may name one of these, which run a node as containers do.

without_ptrace() { setpriv --bounding-set -sys_ptrace --inh-caps -sys_ptrace "$@"; }

# in_pid_namespace shares the node's mount, but not its /proc. The namespace ends with the node.
in_pid_namespace() {
	local status=$WORK/started.$RANDOM
	if ! mountpoint -q "$WORK"; then
		mount --bind "$WORK" "$WORK" && mount --make-shared "$WORK" && cd "$WORK" || return
	fi
	# shellcheck disable=SC2016
	printf '%s\0' "$@" | unshare --pid --mount-proc --propagation unchanged --kill-child bash -c '
		xargs -0 env; echo $? >"$0"
		exec tail --sleep-interval 0.05 --pid "$(pgrep -x blockfs || echo 2)" -f /dev/null' "$status" 3>&- &
	eventually 90 test -s "$status" && return "$(<"$status")"
}

# down NAME unmounts a node, and waits for it to stop.
down() {
	local pid
	pid=$(pid_of "$1")
	umount "$WORK/$1"
	eventually 15 has_exited "$pid"
}

# crash NAME kills a node, and leaves its dead mount.
crash() {
	local pid
	pid=$(pid_of "$1")
	kill -KILL "$pid"
	eventually 15 has_exited "$pid"
}

# has_exited PID is later than is_stopped: a process loses its command line before its files.
has_exited() { [[ ! -e /proc/$1 ]]; }

pid_of() { pgrep --oldest --full "blockfs (mount|serve) .*--state-dir $WORK/$1\.state( |$)"; }
is_stopped() { ! pid_of "$1" >/dev/null; }

set_level() { setfattr -n user.blockfs.level -v "$2" "$1"; }
attribute() { getfattr --absolute-names --only-values -n "user.blockfs.$2" "$1"; }

fail() {
	echo "$*" >&2
	return 1
}

# is GOT WANT
is() { [[ $1 == "$2" ]] || fail "got '$1', want '$2'"; }

# eventually SECONDS COMMAND... waits for a command to succeed.
eventually() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@" 2>/dev/null; do
		((SECONDS <= deadline)) || { "$@" && return; } || fail "still false: $*" || return
		sleep 0.02
	done
}

# fails_with TEXT COMMAND... wants a command to fail, and to say TEXT.
fails_with() {
	local text=$1 said
	shift
	if said=$("$@" 2>&1 >/dev/null); then
		fail "succeeded, but should have said '$text': $*"
	else
		[[ $said == *"$text"* ]] || fail "said '$said', want '$text': $*"
	fi
}

# prints TEXT COMMAND... checks that a command succeeds, and all that it says.
prints() {
	local want=$1 got
	shift
	got=$("$@" 2>&1) || fail "$* failed: $got" || return
	is "$got" "$want"
}

# put_random SIZE PATH... stores random blocks, and keeps each original in $L.
put_random() {
	local size=$1 path
	shift
	for path; do
		head -c "$size" /dev/urandom >"$L/${path##*/}"
		cp "$L/${path##*/}" "$path" || return
	done
}

# intact PATH... compares blocks with their originals in $L.
intact() {
	local path
	for path; do
		cmp "$L/${path##*/}" "$path" || return
	done
}

is_gone() { fails_with "No such file" cat "$1" && fails_with "No such file" attribute "$1" locations; }

# replicas_of PATH prints the nodes that have a replica, on one line.
replicas_of() { attribute "$1" locations | awk '$3 == "replica" { print $1 }' | xargs; }

# status_of NAME FILTER applies a jq filter to the cluster's status, as a node sees it.
status_of() { blockfs status --json "$WORK/$1" | jq --raw-output --compact-output "$2"; }

# figure_of NAME FILTER applies one to a node's own entry, which is never out of date.
figure_of() { status_of "$1" ".nodes[] | select(.name == \"$1\") | $2"; }

# is_whole NAME checks that every block has just the replicas that its level asks.
is_whole() { prints '[0,0,0]' status_of "$1" '[.lost, .under_replicated, .repairing]'; }

# disk_copies DIR... lists the files of copies and drafts under state or --disk directories.
disk_copies() { find "${@/%//blocks}" -mindepth 2 -type f; }
