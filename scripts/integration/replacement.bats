#!/usr/bin/env bats
# What replacing a file costs the journal, and what a power cut leaves of it.

load cluster

# use_images NAME... gives each node an ext4 image for its state directory, and so for its copies.
use_images() {
	local name
	for name; do
		mount_new_image "$name.image" "$name.state" 1G ext4
		rmdir "$name.state/lost+found"
	done
}

# cut_power NAME... kills nodes, and drops all that their images have not written.
# Nodes that start afterwards see another boot id.
cut_power() {
	local name
	for name; do freeze "$name"; done
	for name; do
		# EXT4_IOC_SHUTDOWN, with EXT4_GOING_FLAGS_NOLOGFLUSH
		python3 -c 'import fcntl, os, struct, sys
fcntl.ioctl(os.open(sys.argv[1], os.O_RDONLY), 0x8004587d, struct.pack("I", 2))' "$name.state"
		crash "$name"
		umount --lazy "$name"
		eventually 15 umount "$name.state"
		mount -o loop "$name.image" "$name.state"
	done
	change_boot_id
}

FILES=(rewritten rdd_1_1 appended edited renamed twice rotated)

write_old() { for file in "${FILES[@]}"; do seq 100000 >"$1/$file"; done; }

# replace_all DIR changes each file in its own way, once the old versions are on disk.
replace_all() {
	seq 100000 >"$1/log"
	sync --file-system "$WORK"/*.state
	echo more >>"$1/log" && mv "$1/log" "$1/rotated"
	seq 200000 >"$1/rewritten"
	seq 200000 >"$1/rdd_1_1"
	seq 100000 | dd bs=1M iflag=fullblock status=none >>"$1/appended" # in one write, since a checkpoint can follow any
	overwrite_at "$1/edited" 1 X
	seq 200000 >"$1/new" && mv "$1/new" "$1/renamed"
	seq 200000 >"$1/twice" && seq 200000 | tac >"$1/twice" && seq 200000 >"$1/twice"
}

# versions_in_local makes $L/old and $L/new, to compare with.
versions_in_local() {
	mkdir "$L"/{old,new}
	write_old "$L/old" && write_old "$L/new" && replace_all "$L/new"
	seq 200000 | tac >"$L/between"
}

# is_old_or_new DIR reads each file once, since the first read must already succeed.
is_old_or_new() {
	local file
	for file in "${FILES[@]}"; do
		cat "$1/$file" >got
		cmp -s got "$L/old/$file" || cmp -s got "$L/between" || cmp got "$L/new/$file"
	done
}

@test "a power cut just after a replacement leaves the old version or the new" {
	use_images a
	versions_in_local
	up a
	write_old "$A"
	replace_all "$A"
	sync "$A" # syncs the catalog, but no file's bytes
	cut_power a
	up a
	echo last >>"$A/appended" # before any read of it
	prints last tail -n 1 "$A/appended"
	truncate --size -5 "$A/appended"
	is_old_or_new "$A"
	blockfs fsck "$A"
}

@test "a power cut to all of three masters leaves the old version or the new, with two replicas" {
	use_images a b c
	versions_in_local
	up a && up b --master && up c --master
	set_level "$A" DISK_ONLY_2
	write_old "$B"
	replace_all "$B"
	cut_power a b c
	local starts=()
	for name in a b c; do
		up $name 3>&- &
		starts+=($!)
	done
	all_succeed "${starts[@]}"
	is_old_or_new "$C"
	is_old_or_new "$B"
}

@test "a replacement is soon on disk, and its old version's space comes back" {
	use_images a
	versions_in_local
	up a
	write_old "$A"
	replace_all "$A"
	has_one_copy_each() { is "$(disk_copies a.state | wc -l)" ${#FILES[@]}; }
	eventually 30 has_one_copy_each
	cut_power a
	up a
	diff -r "$L/new" "$A"
}

@test "an old version gives way when its room is needed" {
	up a --disk "$WORK/disk:16MiB"
	for _ in {1..6}; do put_random 6M "$A/file"; done
	intact "$A/file"
	is "$(figure_of a .copies)" 1
}

@test "an append's record in the journal does not grow with the file" {
	up a
	set_level "$A" DISK_ONLY
	truncate --size 100G "$A/sparse"
	# The journal's files are allocated ahead, as zeros.
	journal_size() { sync "$A" && find a.state/catalog -type f -exec cat {} + | tr -d '\0' | wc -c; }
	before=$(journal_size)
	for _ in {1..20}; do echo line >>"$A/sparse"; done
	at_most $(($(journal_size) - before)) $((20 * 4096))
	down a && up a
	is "$(stat -c %s "$A/sparse")" $(((100 << 30) + 20 * 5))
}
