#!/usr/bin/env bats
# The disk of a master's journal fills up, hangs, or damages a record.

load cluster
load upgrade/recorded

state_on_tmpfs() {
	mount_tmpfs disk "$1"
	state_in disk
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

@test "the release's journal is left whole on a full disk, and converted once there is room" {
	unpack lone-master
	mv a.state released
	state_on_tmpfs size=128m
	cp -a released/. a.state
	rm a.state/catalog/reserve # as the release did when its disk filled up
	take_all_space
	truncate --size -1M disk/filler # enough for all but a segment
	fails_with "no space left" start_node a
	diff -r --exclude reserve {released,a.state}/catalog
	rm disk/filler
	start_together a b
	eventually 30 prints '[]' status_of a .away
	matches_manifest lone-master a
}

@test "damage to a synced record stops the master, and recover keeps what came before it" {
	up a
	mkdir "$A"/{before,damaged,later}
	down a
	sed -i 's/damaged/DAMAGED/' a.state/catalog/segment-*
	fails_with "is damaged" up a
	blockfs recover "$A" --state-dir "$A.state"
	up a
	is "$(ls "$A")" before
}

@test "a leader whose state disk hangs gives way, and goes on as a plain node" {
	mount_new_image disk.img disk 128M ext4
	state_in disk
	up a --disk "$WORK/blocks"
	for name in b c; do up $name --master; done
	[[ $(status_of b '.masters[] | select(.leader) | .name') == a ]] || skip "the founder has already lost the lead"

	freeze_filesystem disk
	mkdir "$A/dir" 3>&- & # not waited for, in case it hangs
	eventually 30 test -d "$B/dir"
	put_random 1M "$A/dir/from-a" "$B/dir/from-b"
	intact {a,b}/dir/from-{a,b}
	eventually 15 has_warning "node a: its master is out of service"
	thaw_filesystem
	eventually 30 prints '[]' status_of b .warnings
}

has_warning() { [[ $(status_of b .warnings) == *"$1"* ]]; }
