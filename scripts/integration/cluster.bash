# What every test in this directory loads: setup, teardown and all the helpers.
# Run the tests under scripts/isolate.
#
# Each test has a directory of its own, $WORK, and starts the nodes that it needs
# with the functions of ../lib/nodes.bash. Nodes a, b and c are mounted on $A, $B and $C,
# and $L is a local directory. A process in the background must close descriptor 3,
# or bats waits for it.

bats_require_minimum_version 1.5.0

# shellcheck source-path=SCRIPTDIR source=../lib/nodes.bash
source "${BASH_SOURCE[0]%/*}/../lib/nodes.bash"
# shellcheck source=lib/checks.bash
source "${BASH_SOURCE[0]%/*}/lib/checks.bash"
# shellcheck source=lib/files.bash
source "${BASH_SOURCE[0]%/*}/lib/files.bash"
# shellcheck source=lib/blocks.bash
source "${BASH_SOURCE[0]%/*}/lib/blocks.bash"
# shellcheck source=lib/processes.bash
source "${BASH_SOURCE[0]%/*}/lib/processes.bash"
# shellcheck source=lib/machine.bash
source "${BASH_SOURCE[0]%/*}/lib/machine.bash"

export LC_ALL=C.UTF-8 # errors are matched by their text

# shellcheck disable=SC2034 # for the tests
MIB=$((1 << 20))

setup() {
	[[ -v BLOCKFS_TEST_PASSTHROUGH ]] || fail "run this under scripts/isolate"
	PATH=$BATS_TEST_DIRNAME/../../bin:$PATH
	cluster_in "$BATS_TEST_TMPDIR"
	# shellcheck disable=SC2034 # for the tests
	A=$WORK/a B=$WORK/b C=$WORK/c L=$WORK/local
	export XDG_STATE_HOME=$WORK/xdg
	mkdir "$L"
	cd "$WORK" || return
}

teardown() { stop_cluster; }

two_nodes() { up a && up b; }
three_nodes() { two_nodes && up c; }

# stop_cluster stops every node, the founder last, and undoes what the test did to the
# machine. It fails unless each node stops when asked, and has a clean log.
stop_cluster() {
	cd / || return
	local log name result=0
	thaw_filesystem
	for log in "$WORK"/*.state/log; do
		name=$(basename "${log%.state/log}")
		[[ -e $log && $name != "$FOUNDER" ]] || continue
		stop_and_check "$name" || result=1
	done
	[[ -z $FOUNDER ]] || stop_and_check "$FOUNDER" || result=1
	unmount_everything
	return $result
}

stop_and_check() {
	local pid result=0
	if pid=$(pid_of "$1"); then
		kill -CONT "$pid"
		kill "$pid"
		eventually 15 is_stopped "$1" || { kill -KILL "$pid" && result=1; }
	fi
	sed "s/^/$1: /" "$WORK/$1.state/log" | tail -n 20 # bats shows this if the test fails
	log_is_clean "$1" || result=1
	return $result
}
