#!/usr/bin/env bats
# Setting, changing and inheriting a storage level.

load cluster

has_level() { prints "$2" attribute "$1" level; }
unset_level() { setfattr -x user.blockfs.level "$1"; }

# has_replicas FILE TIERS... checks the tiers of each replica, on whichever nodes.
has_replicas() {
	is "$(attribute "$1" locations | awk '$3 == "replica" { print $2 }' | xargs)" "${*:2}"
}

@test "a new level moves and copies a stored block, which is otherwise the same" {
	two_nodes
	seq 900000 >"$L/want"
	cp "$L/want" "$A/block"
	touch --date 2001-02-03 "$A/block"
	before=$(stat -c '%i %s %a %y' "$A/block")
	while read -r mount level tiers; do
		set_level "$mount/block" "$level"
		has_level "$B/block" "$level"
		has_replicas "$A/block" "$tiers"
		prints "$before" stat -c '%i %s %a %y' "$B/block"
		cmp "$L/want" "$A/block"
		cmp "$L/want" "$B/block"
	done <<-END
		$A DISK_ONLY disk
		$A MEMORY_ONLY memory
		$B DISK_ONLY_2 disk disk
		$A MEMORY_ONLY_SER_2 memory memory
		$B MEMORY_AND_DISK_2 memory,disk memory,disk
		$A OFF_HEAP memory,disk
		$B MEMORY_ONLY memory
	END
}

@test "a block that was moved to disk survives a crash, and one that was copied its writer" {
	two_nodes
	set_level "$A" MEMORY_ONLY
	write_to "$A/moved" moved
	write_to "$B/copied" copied
	set_level "$A/moved" DISK_ONLY
	set_level "$B/copied" MEMORY_ONLY_2
	down b
	holds "$A/copied" copied
	crash a
	up a
	holds "$A/moved" moved
}

@test "a level that has no room for a block is refused, and the block stays" {
	up a --memory 10MiB
	random 13M | tee "$L/want" >"$A/block"
	fails_with "No space" set_level "$A/block" MEMORY_ONLY
	has_level "$A/block" MEMORY_AND_DISK
	cmp "$L/want" "$A/block"
}

@test "a level set on a file that is being written applies when it is closed" {
	two_nodes
	for name in file rdd_1_1; do
		for level in MEMORY_ONLY_2 DISK_ONLY_2; do
			exec 5>"$A/$name"
			echo before >&5
			set_level "$A/$name" $level
			echo after >&5
			exec 5>&-
			has_level "$B/$name" $level
			tier=${level%%_*}
			has_replicas "$B/$name" "${tier,,}" "${tier,,}"
			holds "$B/$name" before after
		done
	done
}

@test "a reader is not disturbed by a change of level" {
	two_nodes
	random 9M | tee "$L/want" >"$A/block"
	exec 5<"$A/block" 6<"$B/block"
	set_level "$A/block" MEMORY_ONLY_SER
	cmp "$L/want" - <&5
	cmp "$L/want" - <&6
	exec 5<&- 6<&-
}

@test "removing a level brings back the inherited one" {
	two_nodes
	mkdir "$A/dir"
	set_level "$A/dir" DISK_ONLY
	write_to "$A/dir/block" text
	set_level "$A/dir/block" MEMORY_ONLY_2
	unset_level "$B/dir/block"
	has_level "$A/dir/block" DISK_ONLY
	has_replicas "$A/dir/block" disk
	fails_with "No such attribute" unset_level "$A/dir/block"
	unset_level "$B/dir"
	has_level "$A/dir" MEMORY_AND_DISK
}

@test "a new block takes its nearest directory's level, and keeps it when overwritten" {
	two_nodes
	mkdir -p "$A/outer/inner/plain"
	write_to "$A/outer/early" text
	set_level "$A/outer" DISK_ONLY_2
	set_level "$A/outer/inner" MEMORY_ONLY
	write_to "$B/outer/late" text
	write_to "$B/outer/inner/plain/deep" text
	write_to "$B/outer/early" again
	has_level "$A/outer/early" MEMORY_AND_DISK
	has_level "$A/outer/late" DISK_ONLY_2
	has_level "$A/outer/inner/plain" MEMORY_ONLY
	has_level "$A/outer/inner/plain/deep" MEMORY_ONLY
	has_replicas "$A/outer/late" disk disk
	has_replicas "$A/outer/inner/plain/deep" memory
}

@test "a moved block takes its new directory's level, unless it has its own" {
	two_nodes
	mkdir "$A/safe"
	set_level "$A/safe" DISK_ONLY_2
	echo text | tee "$A/plain" >"$A/own"
	set_level "$A/own" MEMORY_ONLY
	mv "$B/plain" "$B/own" "$B/safe"
	has_level "$A/safe/plain" DISK_ONLY_2
	has_replicas "$A/safe/plain" disk disk
	has_level "$A/safe/own" MEMORY_ONLY
	has_replicas "$A/safe/own" memory
	holds "$A/safe/plain" text
}

@test "renaming a block within its directory does not change its level" {
	two_nodes
	write_to "$A/block" text
	set_level "$A" MEMORY_ONLY
	mv "$B/block" "$B/renamed"
	has_level "$A/renamed" MEMORY_AND_DISK
}

@test "only a level set on the file itself is listed, and so copied" {
	two_nodes
	set_level "$A" DISK_ONLY
	echo text | tee "$A/plain" >"$A/own"
	set_level "$A/own" memory_only
	prints "" getfattr --match - "$B/plain"
	cp -a "$B/plain" "$B/own" "$L"
	prints "" getfattr --match - "$L/plain"
	has_level "$L/own" MEMORY_ONLY
	cp -a "$L/own" "$A/by-cp"
	rsync -aX "$L/own" "$A/by-rsync"
	for name in by-cp by-rsync; do
		has_level "$B/$name" MEMORY_ONLY
		has_replicas "$B/$name" memory
	done
}

@test "a level may be typed in any case, with space or a line ending around it" {
	up a
	for typed in disk_only_2 Disk_Only_2 " DISK_ONLY_2 " $'DISK_ONLY_2\n' $'disk_only_2\r\n'; do
		set_level "$A" MEMORY_ONLY_39
		set_level "$A" "$typed"
		has_level "$A" DISK_ONLY_2
	done
}

@test "a bad level is EINVAL, and changes nothing" {
	up a
	write_to "$A/block" text
	for typed in "" NONE DISK DISK_ONLY_ DISK_ONLY_0 DISK_ONLY_40 DISK_ONLY_-1 DISK_ONLY_2_2; do
		fails_with "Invalid argument" set_level "$A" "$typed"
		fails_with "Invalid argument" set_level "$A/block" "$typed"
	done
	has_level "$A" MEMORY_AND_DISK
	has_level "$A/block" MEMORY_AND_DISK
}

@test "a level set during a put that is then abandoned goes to the old version" {
	two_nodes
	set_level "$A" MEMORY_ONLY
	write_to "$A/rdd_1_1" old
	start 'put = open(path, "w"); pause()' "$A/rdd_1_1"
	set_level "$A/rdd_1_1" DISK_ONLY_2
	end_with KILL $!
	eventually 10 prints $'a disk replica\nb disk replica' attribute "$B/rdd_1_1" locations
	holds "$B/rdd_1_1" old
}
