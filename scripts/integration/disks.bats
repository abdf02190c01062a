#!/usr/bin/env bats
# Disks that fill up, fail or go missing, and files that change under a node.
# Those that answer EIO, or lose power, are in test/disk.

load cluster

count_on() { disk_copies "$1" | wc -l; }
has_problem() { [[ $(blockfs status "$A") == *"disk $WORK/$1"* ]]; }
has_no_problem() { ! has_problem ""; }

# two_disks starts a with blocks on the disks d1 and d2. d1 is a bind mount of medium, so that it can
# be unmounted and mounted again.
two_disks() {
	mount_tmpfs medium size=32m,mode=700
	mount_tmpfs d2 size=32m,mode=700
	mkdir d1
	mount --bind medium d1
	up a --disk d1 --disk d2
	put_random 64K "$A"/old{1..10}
	on_d1=$(count_on medium)
	((on_d1 > 0))
}

# does_without_d1 PROBLEM checks that status reports d1, and that new blocks go to d2.
does_without_d1() {
	eventually 15 has_problem "d1: $1"
	eventually 15 prints "$on_d1" status_of a .lost
	put_random 64K "$A"/new{1..10}
	intact "$A"/new{1..10}
	is "$(count_on medium) $(count_on d2)" "$on_d1 $((20 - on_d1))"
}

d1_is_back() {
	eventually 15 has_no_problem
	eventually 15 prints 0 status_of a .lost
	intact "$A"/{old,new}{1..10}
}

@test "a disk that is unmounted is done without, and comes back" {
	two_disks
	umount --lazy d1
	does_without_d1 "is missing"
	is "$(ls -A d1)" ""
	mount --bind medium d1
	d1_is_back
}

@test "an empty mount point is not taken for the disk" {
	two_disks
	down a
	umount d1
	up a --disk d1 --disk d2
	does_without_d1 "is missing"
	is "$(ls -A d1)" ""
	mount --bind medium d1
	d1_is_back
}

@test "a read-only disk is done without, also at a start, and comes back" {
	two_disks
	eventually 15 mount -o remount,bind,ro d1
	eventually 15 has_problem "d1: "
	down a
	up a --disk d1 --disk d2
	does_without_d1 "open $WORK/d1/blocks/probe: read-only file system"
	mount -o remount,bind,rw d1
	d1_is_back
}

@test "what was removed while a disk was away goes when it is back" {
	two_disks
	umount --lazy d1
	eventually 15 has_problem d1
	rm "$A"/old*
	mount --bind medium d1
	eventually 15 prints 0 count_on d1
	is "$(ls "$A")" ""
}

@test "a full disk serves its copies, and new ones go to the other" {
	two_disks
	fails_with "No space left" cp /dev/zero d1/filler
	down a
	up a --disk d1 --disk d2
	has_problem "d1: is full"
	put_random 1M "$A"/new{1..10}
	intact "$A"/{old,new}{1..10}
	is "$(count_on d1)" "$on_d1"
	rm d1/filler
	has_no_problem
	put_random 20M "$A/large" # which only d1 has room for
}

@test "the replicas of a disk that is lost are made again" {
	up a
	up b --disk d1 --disk d2
	set_level "$A" DISK_ONLY_2
	put_random 64K "$A"/block{1..20}
	mv d1 lost
	eventually 25 prints 20 count_on d2
	mv lost d1 # whose copies are now duplicates
	eventually 15 prints 0 count_on d1
	eventually 15 prints '[0,0]' status_of a '[.lost, .under_replicated]'
	intact "$B"/block{1..20}
}

# fills_the_state_directory SIZE overfills a filesystem that holds both the catalog and the copies.
# With over a gibibyte free, the kernel writes the draft by passthrough, unchecked by the node.
fills_the_state_directory() {
	mount_tmpfs a.state "size=$1,mode=700"
	up a
	put_random 1M "$A/block"
	fails_with "No space left" dd if=/dev/zero of="$A/large" bs=1M
	mkdir "$A"/dir{1..200}
	sync "$A"
	crash a
	eventually 15 fails_with "not connected" ls "$A"
	up a
	rm "$A/large"
	put_random 1M "$A/next"
	intact "$A/block" "$A/next"
}

@test "a disk that fills up leaves room for the catalog" {
	fills_the_state_directory 96m
	put_random 1M "$A/last"
	fails_with "No space left" dd if=/dev/zero of="$A/large" bs=1M
	(($(df --output=avail -m a.state | tail -n 1) >= 30))
}

@test "the catalog outlasts a draft that takes all of its filesystem" {
	fills_the_state_directory 1150m
}

@test "a copy that changes under a running node is not served" {
	up a
	up b
	set_level "$A" DISK_ONLY_2
	put_atomic 1M "$A/block"
	exec 7<"$A/block" # so that the kernel has the copy as a backing file
	flip_bit "$(disk_copies a.state)" 0
	intact "$A/block"
	exec 7<&-
	eventually 15 prints "a b" replicas_of "$A/block"
	cmp "$L/block" "$(disk_copies a.state)"
}

@test "a damaged copy stays while it is the last, and goes with its block" {
	up a
	up b
	put_atomic 1M "$A/block"
	flip_bit "$(disk_copies a.state)" 0
	fails_with "Input/output error" cat "$B/block"
	fails_with "Input/output error" cat "$A/block"
	is "$(count_on a.state) $(figure_of a .used.disk)" "1 $((1 << 20))"
	rm "$A/block"
	eventually 15 prints 0 count_on a.state
	is "$(figure_of a .used.disk)" 0
}

@test "after kill -9 the same command clears the mount, finds its blocks and sweeps the rest" {
	up a
	up b
	mkdir "$A"/{two,memory}
	set_level "$A/two" DISK_ONLY_2
	set_level "$A/memory" MEMORY_ONLY
	put_random 1M "$B/block" "$B/memory/gone"
	exec 7>"$B/rdd_1_1" 8>"$A/two/rdd_1_2"
	head -c 2M /dev/urandom >&7
	head -c 2M /dev/urandom >&8
	eventually 15 prints 3 count_on b.state # the block, a draft and an incoming replica
	crash b
	eventually 15 fails_with "not connected" ls "$B"
	exec 7>&-
	up b 8>&-
	intact "$B/block"
	eventually 15 prints 1 count_on b.state
	is "$(figure_of b '[.copies, .used.disk]')" "[1,$((1 << 20))]"
	is "$(find /dev/shm -type f)" ""
	exec 8>&-
}
