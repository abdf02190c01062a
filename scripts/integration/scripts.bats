#!/usr/bin/env bats
# The scripts that a new user runs first.

load cluster

SCRIPTS=$BATS_TEST_DIRNAME/..

cluster() { BLOCKFS_CLUSTER_DIR="$WORK/my cluster" "$SCRIPTS/cluster" "$@"; }

@test "the demo reads a block after its writer's death, and leaves nothing" {
	TMPDIR=$L run -0 "$SCRIPTS/demo" 3>&-
	[[ $output == *"node2 memory,disk replica"*"kill -9"*identical*node2*away* ]]
	is "$(ls -A "$L")" ""
}

@test "cluster up and down leave a running cluster alone" {
	up a
	is "$(cluster up 3)" "$(printf '%s\n' "$WORK/my cluster/node"{1,2,3})"
	put_random 1M "my cluster/node2/block"
	fails_with "already up" cluster up 1
	intact "my cluster"/node{1,3}/block

	kill -KILL "$(pgrep --full "blockfs mount $WORK/my cluster/node2 ")"
	cluster down
	[[ ! -e "my cluster" ]]
	eventually 15 prints "$(pid_of a)" pgrep --exact blockfs
	is "$(status_of a '[.nodes[].name, .away[], .blocks]')" '["a",0]'
}

@test "cluster down deletes nothing while a node is still running" {
	cluster up 1
	echo data >"my cluster/node1/f"
	exec 7<"my cluster/node1/f"
	cluster down 3>&- 7<&- &
	eventually 15 pgrep --exact flock
	[[ -e "my cluster/node1.state/node.json" ]]
	exec 7<&-
	wait $!
	[[ ! -e "my cluster" ]]
}

@test "cluster never takes or deletes a directory that it did not make" {
	mkdir "my cluster"
	touch "my cluster/mine"
	fails_with "not an empty directory" cluster up 1
	fails_with "no cluster" cluster down
	is "$(ls -A "my cluster")" mine
}

@test "cluster up cleans up when a node cannot start" {
	BLOCKFS_MEMORY=lots fails_with "not a size" cluster up 2
	[[ ! -e "my cluster" ]]
}

@test "cluster and setup explain bad arguments" {
	fails_with usage cluster up 0
	fails_with usage cluster
	fails_with usage "$SCRIPTS/setup" everything
}

@test "setup says when Go is missing" {
	fails_with "Go is not on PATH" env PATH="$L" "$BASH" "$SCRIPTS/setup"
}
