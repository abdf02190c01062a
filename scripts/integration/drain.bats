#!/usr/bin/env bats
# Taking nodes out of a cluster.

load cluster

@test "drain moves every block, to disk where memory is short, and stops the node" {
	up a --memory 6MiB
	up b
	up c --memory 6MiB
	put_random 4M "$B"/block{1..3}
	set_level "$B" MEMORY_ONLY
	put_random 1M "$B/block6"
	set_level "$B" DISK_ONLY_2
	put_random 1M "$B/block7"
	set_level "$B" DISK_ONLY_3
	put_random 1M "$B/block8"
	blockfs drain "$B" " b"
	is "$(status_of a '[[.nodes[].name], .away, .lost, .under_replicated]')" '[["a","c"],[],0,1]'
	eventually 15 is_stopped b
	run ! mountpoint "$B"
	is "$(replicas_of "$A/block7")" "a c"
	intact "$A"/block{6,1,2,3,7,8} # reading the others can evict the one that is only in memory
}

@test "a node that is being drained finishes its drafts, and takes nothing new" {
	for name in a b c; do up $name; done
	exec 7>"$B/open"
	echo data >&7
	blockfs drain "$A" b 7>&- &
	eventually 15 prints true figure_of b .draining
	fails_with "No space left" cp /etc/passwd "$B/new"
	set_level "$A" DISK_ONLY_2
	for block in "$A"/block{1..8}; do
		echo data >"$block"
		is "$(replicas_of "$block")" "a c"
	done
	exec 7>&-
	wait $!
	prints data cat "$C/open"
}

@test "a drain that is interrupted leaves the node as it was" {
	up a
	up b
	exec 7>"$B/open"
	blockfs drain "$A" b 7>&- &
	eventually 15 prints true figure_of b .draining
	kill $!
	wait $! || true
	exec 7>&-
	eventually 15 prints false figure_of b .draining
	put_random 1M "$B/block"
}

@test "drain with no room elsewhere says so, and loses nothing" {
	up a --memory 5MiB --disk "$WORK/small:2MiB"
	up b
	set_level "$A" MEMORY_ONLY
	put_random 4M "$A/kept" "$B/memory"
	fails_with '"memory" cannot be moved: no other node has room' timeout 30 blockfs drain "$A" b
	set_level "$B/memory" DISK_ONLY
	fails_with 'no disk has room' timeout 30 blockfs drain "$A" b
	put_random 1M "$B/new"
	intact "$B"/{kept,memory,new}
}

@test "forget gives up only on a node that is away, and drops no name" {
	up a
	up b
	put_random 1M "$B/block"
	fails_with "is running: drain it instead" blockfs forget "$A" b
	fails_with 'no node is named "z"' blockfs forget "$A" z
	fails_with 'no node is named "z"' blockfs drain "$A" z
	is "$(replicas_of "$A/block")" b
	crash b
	blockfs forget "$A" b
	is "$(status_of a '[.away, .lost]')" '[[],1]'
	up b
	intact "$A/block"
	down b
	fails_with "is away" blockfs drain "$A" b
}

@test "a node that was forgotten while it was frozen registers again, with every location" {
	up a
	up b
	put_random 1M "$B"/block{1..3}
	freeze b
	blockfs forget "$A" b
	thaw b
	eventually 15 is_whole a
	intact "$A"/block?
}
