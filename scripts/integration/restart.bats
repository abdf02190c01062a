#!/usr/bin/env bats
# What survives when nodes stop, die and come back.

load cluster

# Each node gets a block that only it holds, and all share a small tree.
filled_cluster() {
	for name in a b c; do
		up $name
		put_random 5M "$name/on-$name"
	done
	mkdir -m 750 "$A/dir"
	set_level "$A/dir" DISK_ONLY_2
	put_random 1M "$B/dir/rdd_1_1"
	ln -s rdd_1_1 "$C/dir/link"
	touch "$C/dir/empty"
	tree=$(tree_of "$A")
}

tree_of() { find "$1" -mindepth 1 -printf '%P %y %m %i %s %T@ %l\n' | sort; }

nothing_is_lost() {
	eventually 15 prints '[[],0,0]' status_of a '[.away, .lost, .under_replicated]'
	for mount in "$A" "$B" "$C"; do
		is "$(tree_of "$mount")" "$tree"
		is "$(attribute "$mount/dir" level)" DISK_ONLY_2
		intact "$mount"/{on-a,on-b,on-c,dir/rdd_1_1}
	done
}

restart_each() {
	local stop=$1 node
	filled_cluster
	for node in a b c; do
		$stop $node
		up $node
		nothing_is_lost
	done
}

restart_all() {
	local stop=$1 start=$2
	filled_cluster
	for name in c b a; do $stop $name; done
	for name in a b c; do $start $name; done
	nothing_is_lost
}

@test "each node restarts after umount" { restart_each down; }

@test "each node restarts after kill -9" { restart_each crash; }

@test "all nodes restart after umount" { restart_all down up; }

@test "all nodes restart after kill -9" { restart_all crash up; }

@test "all nodes restart after umount, without --join" { restart_all down mount_node; }

@test "all nodes restart after kill -9, without --join" { restart_all crash mount_node; }

@test "an open file comes back from kill -9 as of its fsync" {
	up a
	up b
	head -c 3M /dev/urandom >"$L/synced"
	for name in b a; do
		python3 - "$L/synced" "$name/on-$name" "$(pid_of $name)" <<-END
			import os, signal, sys
			draft = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
			os.write(draft, open(sys.argv[1], "rb").read())
			os.fsync(draft)
			os.kill(int(sys.argv[3]), signal.SIGKILL)
		END
		eventually 15 is_stopped $name
		up $name
		cmp "$L/synced" "$A/on-$name"
		cmp "$L/synced" "$B/on-$name"
	done
}

@test "a block whose holders are away stays listed, fails to read, and comes back" {
	up a --timeout 10m # a read that waited for b would outlast the test
	up b
	put_random 5M "$B/block"
	for stop in down crash; do
		$stop b
		fails_with "Input/output error" timeout 30 cat "$A/block"
		eventually 15 prints '[["b"],1]' status_of a '[.away, .lost]'
		is "$(ls "$A") $(stat -c %s "$A/block")" "block $((5 << 20))"
		fails_with "Input/output error" timeout 30 cat "$A/block"
		up b
		is "$(replicas_of "$A/block")" b
	done
	intact "$A/block"
}

@test "a memory-only block goes with its last holder" {
	up a
	up b
	set_level "$A" MEMORY_ONLY
	put_random 1M "$B/block"
	crash b
	up b
	eventually 15 is_gone "$A/block"
	is_gone "$B/block"
}

@test "what was removed or replaced while a holder was away never comes back" {
	up a
	up b
	set_level "$A" DISK_ONLY_2
	put_random 1M "$B"/{removed,replaced}
	down b
	rm "$A/removed"
	put_random 1M "$A/replaced"
	crash a
	up a
	old_copies=$(disk_copies b.state)
	up b
	is_gone "$A/removed"
	is_gone "$B/removed"
	intact "$A/replaced" "$B/replaced"
	for copy in $old_copies; do eventually 15 test ! -e "$copy"; done
}

@test "SIGTERM stops a node that has files open" {
	up a
	up b
	put_random 1M "$B/block"
	exec 7<"$B/block" 8>"$B/rdd_1_1"
	echo half >&8
	kill -TERM "$(pid_of b)"
	eventually 15 is_stopped b
	exec 7<&- 8>&-
	run ! mountpoint "$B"
	up b
	intact "$A/block"
	is_gone "$A/rdd_1_1"
}
