#!/usr/bin/env bats
# What keeps blocks in memory, or takes them away: reserve, pins and times to live.

load cluster

set_pin() { setfattr -n user.blockfs.pin -v "$2" "$1"; }
set_ttl() { setfattr -n user.blockfs.ttl -v "$2" "$1"; }

# fill COUNT stores that many blocks of 10 MiB on a.
fill() {
	local n
	set_atomic "$A" 1
	for ((n = 0; n < $1; n++)); do head -c 10M /dev/zero >"$A/block$n" || return; done
}

# reserve SIZE holds a reservation on a, as process $!, until the file reserve.go is there.
reserve() {
	blockfs reserve "$A" "$1" -- "${GATED[@]}" reserve 0 >/dev/null 3>&- &
	has_started reserve
}

# memory_of NAME prints how many MiB of a node's memory hold blocks, and how many are reserved.
memory_of() { figure_of "$1" "\"\(.used.memory / $MIB) stored, \(.reserved / $MIB) reserved\""; }

@test "reserve evicts storage down to half, and returns the memory at the end" {
	up a --memory 100M
	fill 7
	reserve 50M
	prints "50 stored, 50 reserved" memory_of a
	touch reserve.go
	wait $!
	is "$(figure_of a .reserved)" 0
	for block in "$A"/block{0..6}; do cmp "$block" <(head -c 10M /dev/zero); done
	run -5 blockfs reserve "$A" 1M -- sh -c 'exit 5'
}

@test "reserve is refused what storage may keep, and says how much is free" {
	up a --memory 100M
	fill 4
	reserve 30M
	fails_with "30 MiB" blockfs reserve "$A" 40M -- touch ran
	is_absent ran
	prints "40 stored, 30 reserved" memory_of a
	end_with TERM $!
}

@test "storage never takes reserved memory back, but has it once the holder is killed" {
	up a --memory 100M
	set_level "$A" MEMORY_ONLY
	reserve 80M
	fill 1
	fails_with "No space" put_random 25M "$A/rdd_1_1"
	prints "10 stored, 80 reserved" memory_of a
	eventually 15 prints block0 names_in "$A"
	end_with KILL $!
	eventually 15 prints "10 stored, 0 reserved" memory_of a
	put_random 25M "$A/rdd_1_1"
}

@test "a pin on a block or a directory keeps it from eviction, until it is taken off" {
	up a --memory 10MiB
	up b
	set_level "$A" MEMORY_ONLY
	mkdir -p "$A/dir/deep"
	set_pin "$B/dir" 1
	put_random 3M "$A/pinned" "$A/dir/deep/below"
	set_pin "$B/pinned" 1
	prints 1 attribute "$A/dir/deep/below" pin
	put_random 3M "$A"/a{1,2}
	is "$(names_in "$A")" "a2 dir pinned"
	fails_with "No space" put_random 6M "$A/rdd_1_1"
	intact "$A/pinned" "$A/dir/deep/below"

	set_pin "$B/pinned" 0
	put_random 6M "$A/rdd_1_1"
	is_gone "$A/pinned"
	intact "$A/dir/deep/below"
	fails_with "Invalid argument" set_pin "$A/dir" maybe
}

@test "a pin brings a block into memory, also after a restart, unless there is no room" {
	up a --memory 10MiB
	set_level "$A" DISK_ONLY
	put_random 4M "$A/pinned"
	put_random 7M "$A/large"
	set_pin "$A/pinned" 1
	prints "a memory,disk replica" copies_of "$A/pinned"
	fails_with "No space" set_pin "$A/large" 1
	prints "" getfattr --match pin "$A/large"

	crash a
	up a --memory 10MiB
	eventually 15 prints "a memory,disk replica" copies_of "$A/pinned"
	set_level "$A" MEMORY_AND_DISK
	put_random 4M "$A"/a{1..3}
	prints "a memory,disk replica" copies_of "$A/pinned"
	intact "$A/pinned"
}

@test "a time to live is read as people type it" {
	up a
	for ttl in 90s 15m 12h 7d 1h30m 1.5h 7D $'12h\n'; do set_ttl "$A" "$ttl"; done
	prints 12h attribute "$A" ttl
	for ttl in "" 90 0h -5s soon 1ms 99999999d; do fails_with "Invalid argument" set_ttl "$A" "$ttl"; done
	prints 12h attribute "$A" ttl
}

@test "a time to live is inherited, and counts from the last write" {
	two_nodes
	mkdir -p "$A/dir/deep" "$A/dir/long"
	write_to "$A/forever" text
	set_ttl "$A/dir" 1s
	set_ttl "$A/dir/long" 1h
	write_to "$A/dir/long/kept" text
	prints 1h attribute "$B/dir/long/kept" ttl
	write_to "$A/renewed" first
	set_ttl "$A/renewed" 2s
	write_to "$A/dir/deep/brief" text
	eventually 30 is_gone "$B/dir/deep/brief"

	rewritten=${EPOCHREALTIME/./}
	write_to "$B/renewed" second
	set_ttl "$A/renewed" 2s # again, in case this machine was so slow that the first had gone
	eventually 30 is_gone "$A/renewed"
	at_most $((rewritten + 2000000)) "${EPOCHREALTIME/./}"
	holds "$B/forever" text
	holds "$B/dir/long/kept" text
}

@test "a block that is evicted while it is being rewritten is not found" {
	up a --memory 8MiB
	up b
	set_level "$A" MEMORY_ONLY
	put_random 3M "$A/rdd_1_1"
	exec 5>"$A/rdd_1_1"
	put_random 3M "$A"/rdd_{2,3}_1
	fails_with "No such file" cat "$B/rdd_1_1"
	fails_with "No such file" cat "$A/rdd_1_1"
	echo new >&5
	exec 5>&-
	prints new cat "$B/rdd_1_1"
}
