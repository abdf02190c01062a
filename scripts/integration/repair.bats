#!/usr/bin/env bats
# Replicas that are made again, moved and trimmed.

load cluster

count_replicas() { replicas_of "$1" | wc -w; }

@test "replicas are made again after a grace, and the extra ones trimmed when their holder returns" {
	for name in a b c; do up $name; done
	set_level "$A" DISK_ONLY_2
	put_atomic 3M "$B"/block{1..6}
	truncate -s 9M "$B/sparse"
	: >"$B/empty"
	crash b
	eventually 15 prints '["b"]' status_of a .away
	is "$(status_of a .under_replicated)" 8
	eventually 30 is_whole a
	is "$(disk_copies {a,c}.state | wc -l)" 16
	up b
	eventually 30 is_whole a
	is "$(disk_copies {a,b,c}.state | wc -l)" 16
	intact {a,b,c}/block?
}

@test "six nodes go back to three replicas as holders stop one by one" {
	for name in a b c d e f; do up $name; done
	set_level "$A" MEMORY_AND_DISK_3
	put_atomic 1M "$B/block"
	for _ in 1 2 3; do
		holder=$(replicas_of "$A/block" | awk '{ print $NF }')
		down "$holder"
		blockfs forget "$A" "$holder"
		eventually 15 prints 3 count_replicas "$A/block"
	done
	intact "$A/block"
}

@test "a replica that had nowhere to go appears when a node joins" {
	up a
	up b
	for level in DISK_ONLY MEMORY_ONLY MEMORY_AND_DISK_SER; do
		set_level "$A" ${level}_3
		seq 100000 | tee "$L/$level" >"$A/$level"
	done
	up c
	eventually 15 is_whole a
	crash b
	down a
	up a
	intact "$C"/{DISK_ONLY,MEMORY_ONLY,MEMORY_AND_DISK_SER}
}

@test "an evicted replica is made again where there is room, and evicts nothing" {
	up a --memory 20MiB
	up b --memory 5MiB
	set_level "$A" MEMORY_ONLY_2
	put_atomic 4M "$A/block"
	up c --memory 5MiB
	set_level "$A" MEMORY_ONLY
	put_atomic 4M "$B/other"
	eventually 15 prints "a c" replicas_of "$A/block"
	is "$(replicas_of "$A/other")" b
}

@test "a trim never keeps a damaged replica in place of a good one" {
	up a
	up b
	put_atomic 1M "$B"/block{1..8}
	cat "$A"/block? >/dev/null
	down b
	blockfs forget "$A" b # the cached copies become replicas
	eventually 15 is_whole a
	for copy in $(disk_copies b.state); do rot "$copy" 1000; done
	up b
	eventually 30 is_whole a
	blockfs fsck --repair "$A"
	intact {a,b}/block?
}

@test "scrubbing finds a damaged replica that nobody reads" {
	up a
	up b --scrub-interval 1s
	set_level "$A" DISK_ONLY_2
	put_atomic 1M "$A/block"
	copy=$(disk_copies b.state)
	rot "$copy" 1000
	eventually 15 cmp "$L/block" "$copy"
}

@test "fsck names damaged and lost blocks, and repairs what it can" {
	up a
	up b
	mkdir "$A/dir"
	set_level "$A/dir" DISK_ONLY_2
	put_atomic 2M "$A/dir/twice"
	prints "blocks: 1 (2.0 MiB), copies checked: 2, damaged: 0, short of replicas: 0, lost: 0" blockfs fsck "$A"
	rot "$(disk_copies b.state)" 1000
	run -1 blockfs fsck "$A"
	[[ $output == *"damaged on b"*"dir/twice"* ]]
	eventually 15 is_whole a
	rot "$(disk_copies a.state)" 1000
	is "$(blockfs fsck --repair --json "$B" | jq -c '[.damaged_paths, .short]')" '[[{"path":"dir/twice","node":"a"}],0]'
	cmp "$L/twice" "$(disk_copies a.state)"

	rm "$A/dir/twice"
	eventually 15 prints "" disk_copies b.state
	put_atomic 1M "$B/once"
	rot "$(disk_copies b.state)" 1000
	run -1 blockfs fsck --repair "$A"
	[[ $output == *"lost  "*"once"*"no good copy"* ]]
	rm "$A/once"
	blockfs fsck "$A"
}
