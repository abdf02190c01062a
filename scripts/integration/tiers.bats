#!/usr/bin/env bats
# Memory and disk: budgets, eviction and spilling, on a node where two blocks fit.

load cluster

small_node() {
	up a --memory 10MiB
	set_level "$A" "${1:-MEMORY_ONLY}"
	cd "$A" || return
}

put() { put_atomic 4M "$@"; }
names() { echo *; }
tiers_of() { attribute "$1" locations | cut -d' ' -f2; }

@test "the oldest block is evicted" {
	small_node
	put a1 a2 a3
	is_gone a1
	is "$(names)" "a2 a3"
	intact a2 a3
}

@test "a read saves a block from eviction, even one that the kernel serves" {
	small_node
	put a1
	intact a1
	put a2
	intact a1
	put a3
	is_gone a2
	intact a1 a3
}

@test "a partition does not evict its own RDD" {
	small_node
	put rdd_0_1 rdd_0_2
	fails_with "No space left" put rdd_0_3
	is_gone rdd_0_3
	intact rdd_0_1 rdd_0_2
}

@test "a partition evicts another RDD" {
	small_node
	put rdd_0_1 rdd_0_2 rdd_1_1
	is_gone rdd_0_1
	intact rdd_0_2 rdd_1_1
}

@test "a partition evicts another RDD's even if that is more recent" {
	small_node
	put rdd_0_0 rdd_1_0
	intact rdd_1_0
	put rdd_0_1
	is_gone rdd_1_0
	intact rdd_0_0 rdd_0_1
}

@test "an RDD of the same number in another directory is another RDD" {
	small_node
	mkdir other
	put rdd_0_1 rdd_0_2 other/rdd_0_3
	is_gone rdd_0_1
	intact rdd_0_2 other/rdd_0_3
}

@test "DISK_ONLY takes no memory, and MEMORY_AND_DISK does" {
	small_node
	put a1 a2
	set_level . DISK_ONLY
	put a3
	is "$(names)" "a1 a2 a3"
	set_level . MEMORY_AND_DISK
	put a4
	is_gone a1
	is "$(tiers_of a2) $(tiers_of a3) $(tiers_of a4)" "memory disk memory,disk"
	intact a2 a3 a4
}

@test "MEMORY_AND_DISK leaves memory, and a read brings it back" {
	small_node MEMORY_AND_DISK
	put a1 a2 a3
	is "$(tiers_of a1) $(tiers_of a2) $(tiers_of a3)" "disk memory,disk memory,disk"
	intact a1
	is "$(tiers_of a1) $(tiers_of a2) $(tiers_of a3)" "memory,disk disk memory,disk"
	intact a2 a3
}

@test "a block that cannot fit evicts nothing" {
	small_node
	put a1 a2
	fails_with "No space left" put_random 13M large
	intact a1 a2
}

@test "MEMORY_AND_DISK larger than memory lives on disk" {
	small_node MEMORY_AND_DISK
	put_random 40M large
	intact large
	is "$(tiers_of large)" disk
	is "$(figure_of a .used.memory)" 0
}

@test "open blocks are not evicted" {
	small_node
	put a1 a2
	exec 7<a1 8<a2
	fails_with "No space left" put a3
	exec 8<&-
	eventually 15 put a3 # the node hears of a close just after it has returned
	is_gone a2
	intact a1 a3
	exec 7<&-
}

@test "blocks spread over all disks" {
	up a --disk d1 --disk d2 --disk d3
	set_level "$A" DISK_ONLY
	for i in {1..300}; do echo "$i" >"$A/block$i"; done
	is "$(cat "$A"/block{1..300})" "$(seq 300)"
	for disk in d1 d2 d3; do
		(($(disk_copies $disk | wc -l) >= 50))
	done
	is "$(disk_copies d1 d2 d3 | wc -l)" 300
}
