#!/usr/bin/env bats
# Real sizes. These need about 14 GiB of disk.

load cluster

export BLOCKFS_MEMORY=256MiB

teardown() {
	stop_cluster && rm -rf --one-file-system "${WORK:?}"/*
}

note() { echo "# $*" >&3; }

# repeated N WORD prints a word N times.
repeated() { yes "$2" | head -n "$1"; }

# stream GIB prints a little over that many GiB. Its period is odd, so no two chunks are alike.
stream() {
	[[ -e seed ]] || head -c $((64 * MIB + 1)) /dev/urandom >seed
	repeated $(($1 * 16)) seed | xargs cat
}

loopback_bytes() { awk '$1 == "lo:" { print $2 }' /proc/net/dev; }

# sample_memory NAME records a node's own memory, in KiB, until the node stops.
sample_memory() {
	local pid
	pid=$(pid_of "$1")
	while grep -s RssAnon "/proc/$pid/status"; do sleep 0.05; done >"$1.memory" 3>&- &
}

@test "a source tree and a 2 GiB tar file outlive their writer" {
	source_tree=$(realpath "$(go env GOROOT)/src")
	repeated 40 . | tar -c --hard-dereference -C "$source_tree" -T - | head -c 2G >"$L/go.tar"
	is "$(stat -c %s "$L/go.tar")" $((2048 * MIB))
	for name in a b c; do up $name; done
	set_level "$B" MEMORY_AND_DISK_2

	writer=$(pid_of b)
	cp -r "$source_tree" "$L/go.tar" "$B"
	kill -KILL "$writer"

	for mount in "$A" "$C"; do
		diff -r "$source_tree" "$mount/src"
		intact "$mount/go.tar"
	done
}

@test "nodes stay under 100 MiB of their own while they move a 4 GiB block" {
	up a
	up b
	set_level "$A" MEMORY_AND_DISK_2
	sample_memory a
	sample_memory b
	stream 4 >"$A/rdd_1_1"
	is "$(replicas_of "$A/rdd_1_1")" "a b"
	up c
	sample_memory c
	stream 4 | cmp - "$C/rdd_1_1"
	(($(figure_of c .received) >= 4096 * MIB))

	for role in a:writer b:holder c:reader; do
		peak=$(awk '$2 > peak { peak = $2 } END { print peak }' "${role%:*}.memory")
		note "${role#*:}: $((peak / 1024)) MiB"
		((peak > 0 && peak < 100 * 1024))
	done
}

@test "the last 8 bytes of a remote 2 GiB block move under 16 MiB" {
	up a
	up b
	stream 2 >"$A/rdd_1_1"
	truncate --size 2G "$A/rdd_1_1"
	before=$(loopback_bytes)
	cmp <(tail -c 8 "$B/rdd_1_1") <(head -c $((64 * MIB - 31)) seed | tail -c 8)
	down b # which ends any reading ahead
	moved=$(($(loopback_bytes) - before))
	note "moved: $((moved / 1024)) KiB"
	((moved > 8 && moved < 16 * MIB))
}
