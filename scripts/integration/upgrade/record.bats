#!/usr/bin/env bats
# Records clusters of the released build for ../upgrade.bats. Run it with ./record.

load ../cluster
load recorded

use_release() { PATH=$RELEASE_BIN:$PATH; }

# text SIZE prints bytes that take little room in the archive, but differ from chunk to chunk.
text() { yes "a line of $1, written by the release" | head -c "$1"; }

# fill DIR OTHER makes a directory with every kind of name, attribute and level. OTHER is
# the same directory through another node.
fill() {
	local dir=$1 other=$2 level
	mkdir -p "$dir"/{deep/er,empty,shared,pinned,expiring,shuffle,rdds}
	echo plain >"$dir/deep/er/naïve name"
	: >"$dir/nothing"
	text 2500000 >"$other/chunks"
	truncate --size 3M "$dir/sparse" && echo end >>"$dir/sparse"
	ln -s deep/er "$dir/link"
	ln -s /nowhere "$other/dangling"

	setfattr -n user.colour -v green "$dir/chunks" "$dir/empty"
	setfattr -n user.binary -v 0x00ff0a "$dir/nothing"
	setfattr -n user.removed -v soon "$dir/nothing" && setfattr -x user.removed "$dir/nothing"
	chmod 2775 "$dir/shared" && echo shared >"$dir/shared/file"
	chmod 4711 "$dir/sparse"
	# In a user namespace, any other owner than root would show as this one.
	chown 65534:65534 "$dir/deep/er/naïve name"
	touch --date '2001-02-03 04:05:06.123456789' "$dir/nothing" "$dir/deep"

	for level in DISK_ONLY DISK_ONLY_3 MEMORY_AND_DISK_2 MEMORY_AND_DISK_SER MEMORY_AND_DISK_SER_2; do
		mkdir "$dir/$level" && set_level "$dir/$level" $level
		text 1200000 >"$other/$level/rdd_1_0"
	done
	blockfs locate --json "$other/MEMORY_AND_DISK_SER/rdd_1_0" | jq --exit-status '.[0].stored < .[0].size'
	set_level "$dir/chunks" DISK_ONLY_2

	setfattr -n user.blockfs.pin -v 1 "$dir/pinned" "$dir/shared/file"
	echo pinned >"$dir/pinned/broadcast_1"
	setfattr -n user.blockfs.ttl -v 36500d "$dir/expiring"
	echo inherited | tee "$dir"/expiring/{inherited,own}
	setfattr -n user.blockfs.ttl -v 30000d "$dir/expiring/own"

	seq 100 | blockfs shuffle write "$dir/shuffle" --shuffle 0 --map 0 --partitions 2
	cp "$dir/shuffle/shuffle_0_0_0.data" "$dir/shuffle/shuffle_0_1_0.data"
	cp "$dir/shuffle/shuffle_0_0_0.index" "$dir/shuffle/temporary"
	mv "$dir/shuffle/temporary" "$dir/shuffle/shuffle_0_1_0.index"
	echo partition | tee "$dir"/rdds/rdd_{3,4}_{0,1}
	echo first | tee "$dir"/{appended,overwritten,replaced,removed,synced}
	sync "$dir/synced"
}

# change DIR alters what fill made.
change() {
	echo second >>"$1/appended"
	echo second >"$1/overwritten"
	echo second >"$1/temporary" && mv "$1/temporary" "$1/replaced"
	rm "$1/removed"
	mkdir "$1/removed" && rmdir "$1/removed"
	mv "$1/deep/er" "$1/deep/est"
	blockfs rm "$1/rdds" --rdd 3
}

# open_drafts DIR leaves process $! with synced drafts of a new file, an appended one and a rewritten one.
open_drafts() {
	echo old | tee "$1"/{appended,rewritten}
	python3 - "$1" 3>&- <<-'PYTHON' &
		import os, signal, sys
		for name, flags in ("new", os.O_CREAT), ("appended", os.O_APPEND), ("rewritten", os.O_TRUNC):
		    file = os.open(f"{sys.argv[1]}/{name}", os.O_WRONLY | flags, 0o644)
		    os.write(file, b"synced\n")
		    os.fsync(file)
		os.mkdir("drafts-are-synced")
		signal.pause()
	PYTHON
	eventually 30 test -d drafts-are-synced
}

put_in_memory() { mkdir "$1/memory" && set_level "$1/memory" MEMORY_ONLY && echo lost >"$1/memory/rdd_9_9"; }

# pack RECORDING FILE... archives the state of killed nodes.
pack() {
	tar -c --sparse --format posix --pax-option delete=atime,delete=ctime --sort name \
		--anchored --wildcards --exclude '?.state/log' "${@:2}" | xz -9e >"$RECORDINGS/$1.tar.xz"
}

# write_manifest RECORDING saves what the release shows once it has started again. For what was
# closed, that must be what it showed before the kill.
write_manifest() {
	eventually 30 prints synced cat "$A/interrupted/rewritten"
	prints synced cat "$A/interrupted/new"
	prints $'old\nsynced' cat "$A/interrupted/appended"
	manifest a >"$RECORDINGS/$1.manifest"
	diff <(grep ^closed before) <(grep ^closed "$RECORDINGS/$1.manifest")
}

@test "three masters, with a snapshot, records after it, and a backup" {
	use_release
	start_node a
	for name in b c; do start_node $name --join 127.0.0.1:7740; done
	fill "$A/closed/in-snapshot" "$B/closed/in-snapshot"
	# The release takes a snapshot only every 100,000 records, or when it recovers.
	for name in c b a; do down $name; done
	blockfs recover "$A" --state-dir "$A.state"
	start_node a
	for name in b c; do start_node $name --master; done

	fill "$B/closed/in-log" "$C/closed/in-log"
	change "$C/closed/in-snapshot"
	change "$A/closed/in-log"
	mount_node forgotten --join 127.0.0.1:7740
	down forgotten
	eventually 30 blockfs forget "$A" forgotten
	put_in_memory "$C"
	mkdir "$A/interrupted"
	set_level "$A/interrupted" DISK_ONLY_2
	eventually 60 is_whole a
	manifest a >before
	open_drafts "$B/interrupted"
	writer=$!
	blockfs backup "$A" backup
	crash_together a b c
	kill $writer
	for name in a b c; do compgen -G "$name.state/catalog/snapshots/*"; done
	pack three-masters {a,b,c}.state backup

	start_together a b c
	write_manifest three-masters
}

@test "a lone master, with records that only its ahead file has" {
	use_release
	start_node a
	start_node b --join 127.0.0.1:7740
	fill "$A/closed/in-log" "$B/closed/in-log"
	change "$B/closed/in-log"
	put_in_memory "$A"
	mkdir "$A/interrupted"
	manifest a >before
	open_drafts "$A/interrupted"
	writer=$!
	# The master moves records from that file to its log five times a second.
	python3 - "$A/interrupted" "$(pid_of a)" "$(pid_of b)" <<-'PYTHON'
		import os, signal, sys
		os.chdir(sys.argv[1])
		os.mkdir("ahead")
		with open("ahead/temporary", "w") as file:
		    file.write("ahead\n")
		os.rename("ahead/temporary", "ahead/file")
		os.symlink("file", "ahead/link")
		for node in sys.argv[2:]:
		    os.kill(int(node), signal.SIGKILL)
	PYTHON
	for name in a b; do eventually 15 is_stopped $name; done
	kill $writer
	is "$(grep --recursive --files-with-matches ahead a.state/catalog)" a.state/catalog/ahead
	pack lone-master {a,b}.state

	start_together a b
	write_manifest lone-master
	prints ahead cat "$A/interrupted/ahead/link"
}
