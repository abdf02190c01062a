#!/usr/bin/env bats
# The disk of a master's journal fills up, or hangs.

load user

teardown() {
	[[ ! -e $WORK/disk.img ]] || fsfreeze --unfreeze "$WORK/disk" 2>/dev/null || true
	local result=0
	stop_cluster || result=1
	umount --lazy "$WORK/disk" 2>/dev/null || true
	return $result
}

# state_on_disk NAME puts a node's state directory on the filesystem at disk.
state_on_disk() {
	mkdir -m 700 disk/state
	ln -s disk/state "$1.state"
}

state_on_tmpfs() {
	mkdir disk
	mount -t tmpfs -o "$1" tmpfs disk
	state_on_disk a
}

take_all_space() { fails_with "No space left" sh -c 'cat /dev/zero >>disk/filler'; }

take_all_inodes() {
	mkdir -p disk/filler
	fails_with "No space left" sh -c 'while mktemp -p disk/filler; do :; done; exit 1'
}

# log_about MIB adds so much to the journal, and nothing to the catalog.
log_about() {
	python3 -c 'import os, sys
for i in range(int(sys.argv[2]) * 17):
    os.setxattr(sys.argv[1], "user.padding", bytes(61000))
    if i % 17 == 0:
        os.fsync(os.open(sys.argv[1], os.O_RDONLY))
os.removexattr(sys.argv[1], "user.padding")' "$A" "$1"
}

# outlasts FILL has a command take what is free at every turn, as a greedy writer would.
outlasts() {
	up a --disk "$WORK/blocks" --timeout 10s
	put_random 1M "$A"/{kept,removed}
	for round in 1 2; do
		$1
		mkdir "$A/dir-$round"
		log_about 5 # so that it needs a new segment
		$1
		crash a
		$1
		up a --disk "$WORK/blocks" --timeout 10s
		intact "$A/kept"
	done
	$1
	rm "$A/removed"
	rm -r disk/filler
	log_about 5
	down a
	up a --disk "$WORK/blocks"
	is "$(cd "$A" && echo *)" "dir-1 dir-2 kept"
}

@test "a master works and restarts on a full filesystem" {
	state_on_tmpfs size=64m
	outlasts take_all_space
}

@test "a master works and restarts on a filesystem without inodes" {
	state_on_tmpfs size=64m,nr_inodes=200
	outlasts take_all_inodes
}

@test "a journal that has used all that it set aside still removes, and recovers by itself" {
	state_on_tmpfs size=64m
	up a --disk "$WORK/blocks" --timeout 10s
	put_random 1M "$A"/{kept,removed}
	take_all_space
	fails_with "No space left" log_about 40
	intact "$A/kept"
	rm "$A/removed"
	rm disk/filler
	eventually 30 mkdir "$A/later"
	crash a
	up a --disk "$WORK/blocks"
	is "$(cd "$A" && echo *)" "kept later"
}

@test "a leader whose state disk hangs gives way, and goes on as a plain node" {
	((BLOCKFS_TEST_PASSTHROUGH)) || skip "a user namespace cannot mount a disk image"
	mkdir disk
	truncate --size 128M disk.img
	mkfs.ext4 -q disk.img
	mount -o loop disk.img disk || skip "there are no loop devices"
	state_on_disk a
	up a --disk "$WORK/blocks"
	for name in b c; do up $name --master; done
	[[ $(status_of b '.masters[] | select(.leader) | .name') == a ]] || skip "the founder has already lost the lead"

	fsfreeze --freeze disk
	mkdir "$A/dir" 3>&- & # not waited for, in case it hangs
	eventually 30 test -d "$B/dir"
	put_random 1M "$A/dir/from-a" "$B/dir/from-b"
	intact {a,b}/dir/from-{a,b}
	eventually 15 has_warning "node a: its master is out of service"
	fsfreeze --unfreeze disk
	eventually 30 prints '[]' status_of b .warnings
}

has_warning() { [[ $(status_of b .warnings) == *"$1"* ]]; }
