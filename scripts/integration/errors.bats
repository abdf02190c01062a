#!/usr/bin/env bats
# Mistakes get a message that names their cause, and lose nothing.

load cluster

a_with_block() {
	up a "$@"
	put_random 4M "$A/block"
}

# b_refuses TEXT FLAG... checks that b's start fails with TEXT, and leaves no process or mount.
b_refuses() {
	fails_with "$1" mount_node b "${@:2}"
	eventually 15 is_stopped b
	run ! mountpoint "$B"
}

# fills_up checks that a disk with one block of 4 MiB refuses one of 40 MiB, and still works.
fills_up() {
	fails_with "No space left" put_random 40M "$A/large"
	intact "$A/block"
	rm -f "$A/large"
	put_random 4M "$A/next"
	intact "$A/block" "$A/next"
}

@test "a bad level" {
	a_with_block
	for level in NONE FAST MEMORY_ONLY_0 DISK_ONLY_40 DISK_ONLY_ DISK_ONLY_-1 ""; do
		for path in "$A" "$A/block"; do
			fails_with "Invalid argument" set_level "$path" "$level"
			is "$(attribute "$path" level)" MEMORY_AND_DISK
		done
	done
	intact "$A/block"
}

@test "a bad size" {
	for size in lots 10XB 0 -1G; do
		b_refuses "--memory: \"$size\" is not a size" --memory=$size
		b_refuses "--disk: \"$size\" is not a size" --disk=disk:$size
	done
	BLOCKFS_MEMORY=lots b_refuses '"lots" is not a size'
	[[ ! -e b.state && ! -e disk ]]
}

@test "a bad address" {
	for address in 127.0.0.1:port 127.0.0.1:70000 http://127.0.0.1:7740; do
		b_refuses "--join: \"$address\" is not an address" --join $address
		b_refuses "--listen: \"$address\" is not an address" --listen $address
	done
}

@test "a port in use, and then the advice is taken" {
	a_with_block
	b_refuses "use --join 127.0.0.1:7740"
	up b
	intact "$B/block"
}

@test "a busy mount point" {
	a_with_block
	fails_with "$A is busy" blockfs mount "$A" --state-dir other.state
	intact "$A/block"
}

@test "a mount point that is missing or has files" {
	fails_with "$B: no such file" blockfs mount "$B"
	mkdir "$B"
	echo mine >"$B/file"
	b_refuses "$B is not empty"
	is "$(cat "$B/file")" mine
}

@test "a busy state directory" {
	a_with_block
	mkdir "$B"
	fails_with "a.state is in use by another node" blockfs mount "$B" --state-dir a.state
	intact "$A/block"
}

@test "no /dev/fuse" {
	mkdir "$A" dev
	touch dev/null
	fails_with "FUSE is not available" unshare --mount sh -ec '
		mount --bind /dev/null dev/null
		mount --rbind dev /dev
		blockfs mount a --state-dir a.state'
	[[ ! -e a.state ]]
}

@test "a wrong or missing secret" {
	a_with_block
	(umask 077 && head -c 32 /dev/urandom | base64 >wrong)
	b_refuses "different cluster secret" --join 127.0.0.1:7740 --secret-file wrong
	b_refuses "read the cluster secret" --join 127.0.0.1:7740 --secret-file missing
	is "$(status_of a '[.nodes[].name, .away[]]')" '["a"]'
	up b
	intact "$B/block"
}

@test "a name that another node has" {
	a_with_block
	b_refuses 'already named "a"' --join 127.0.0.1:7740 --name a
	intact "$A/block"
}

@test "an unreachable cluster, at the start" {
	a_with_block
	down a
	b_refuses "cannot reach 127.0.0.1:7740" --join 127.0.0.1:7740 --timeout 1s
	up a
	up b
	intact "$B/block"
}

@test "an unreachable cluster, later" {
	a_with_block
	up b --timeout 2s
	crash a
	fails_with "Input/output error" mkdir "$B/dir"
	fails_with "cannot reach its master" blockfs status "$B"
	up a
	eventually 15 intact "$B/block"
}

@test "a disk at its budget" {
	a_with_block --disk disk:10MiB
	fills_up
}

@test "a disk whose filesystem is full" {
	mount_tmpfs disk size=16m
	a_with_block --disk disk
	fills_up
}

@test "full memory keeps the old version" {
	up a --memory 10MiB
	set_level "$A" MEMORY_ONLY
	put_random 4M "$A/block" "$A/rdd_1_1"
	for size in 13M 64M; do
		head -c $size /dev/urandom >large
		fails_with "No space left" cp large "$A/block"
		fails_with "No space left" cp large "$A/rdd_1_1"
		intact "$A/block" "$A/rdd_1_1"
	done
}

@test "a mistyped level names the nearest" {
	up a
	fails_with "Invalid argument" set_level "$A" MEMORY_AND_DSIK_2
	[[ $(blockfs status "$A") == *"did you mean MEMORY_AND_DISK_2?"* ]]
	fails_with "did you mean DISK_ONLY?" blockfs bench "$A" --level disk
}
