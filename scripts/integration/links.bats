#!/usr/bin/env bats
# Hard links. The model test compares their everyday use with a local disk.

load cluster

# all_show FORMAT TEXT NAME... checks what stat says of some names, through both nodes.
all_show() {
	local name
	for name in "${@:3}"; do
		prints "$2"$'\n'"$2" stat -c "$1" "$A/$name" "$B/$name" || return
	done
}

@test "the names of a file share its bytes, attributes and locks, until the last is removed" {
	two_nodes
	mkdir "$A/dir"
	echo one >"$B/file"
	ln "$B/file" "$B/dir/link"
	all_show '%h %i %z' "2 $(stat -c '%i %z' "$B/file")" file dir/link
	echo two >>"$A/dir/link"
	chmod 600 "$B/file"
	all_show '%s %a' "8 600" file dir/link
	python3 -c 'import os; os.rename("b/file", "b/dir/link")'
	all_show %h 2 file dir/link
	prints 1 status_of a .blocks

	exec 7<"$B/dir/link" 8>>"$B/file"
	echo three >&8
	prints 14 stat -c %s "$B/dir/link"
	flock 8
	run ! flock -n "$A/dir/link" true
	rm "$A/file"
	echo four >&8
	exec 7<&- 8>&-
	all_show '%h %s' "1 19" dir/link
	holds "$A/dir/link" one two three four
	rm "$B/dir/link"
	eventually 15 prints "" disk_copies a.state b.state
}

@test "mappings, FIFOs and sockets are shared between names" {
	two_nodes
	prints "" timeout 20 python3 - <<-'EOF'
		import mmap, os, socket
		os.chdir("b")
		with open("file", "wb") as f:
		    f.write(b"..")
		os.link("file", "link")
		first, second = (mmap.mmap(os.open(name, os.O_RDWR), 2) for name in ("file", "link"))
		first[0:1], second[1:2] = b"a", b"b"
		assert first[:] == second[:] == b"ab"
		os.unlink("file")
		third = mmap.mmap(os.open("link", os.O_RDWR), 2)
		first[0:1], third[1:2] = b"c", b"d"
		assert first[:] == third[:] == b"cd"

		os.mkfifo("fifo")
		os.link("fifo", "fifo2")
		reader = os.open("fifo", os.O_RDWR)
		os.write(os.open("fifo2", os.O_WRONLY), b"x")
		assert os.read(reader, 1) == b"x"

		server = socket.socket(socket.AF_UNIX)
		server.bind("bound")
		server.listen()
		os.link("bound", "socket")
		os.unlink("bound")
		socket.socket(socket.AF_UNIX).connect("socket")
	EOF
	eventually 15 prints cd cat "$A/link"
}

@test "a linked file keeps its level, time to live and kind" {
	two_nodes
	mkdir "$A/dir"
	set_level "$A/dir" MEMORY_ONLY
	setfattr -n user.blockfs.ttl -v 1d "$A/dir"
	echo old >"$A/rdd_1_1"
	ln "$B/rdd_1_1" "$B/plain"
	mv "$B/plain" "$B/dir/plain"
	prints MEMORY_AND_DISK attribute "$A/dir/plain" level
	fails_with "No such attribute" attribute "$A/dir/plain" ttl
	exec 7>"$B/dir/plain"
	echo new >&7
	holds "$B/dir/plain" old
	exec 7>&-
	holds "$A/rdd_1_1" new

	setfattr -n user.blockfs.ttl -v 1s "$B/dir/plain"
	eventually 15 prints "$A/dir" find "$A" -mindepth 1
}

@test "commands act on the name that they are given" {
	two_nodes
	echo data >"$A/first"
	for name in rdd_1_0 rdd_1_1 taken computed; do ln "$A/first" "$A/$name"; done
	blockfs rm "$B" --rdd 1
	prints data blockfs take "$B/taken"
	prints data timeout 10 blockfs compute "$B/computed" -- false
	prints "computed first" names_in "$A"
	all_show %h 2 first computed

	echo "key value" | timeout 10 blockfs shuffle write "$B" --shuffle 0 --map 1 --partitions 1
	ln -f "$A/first" "$A/shuffle_0_1_0.data"
	echo "key value" | timeout 10 blockfs shuffle write "$B" --shuffle 0 --map 1 --partitions 1
	holds "$A/first" "key value"
}

@test "links outlast a crash with the file open, and a restore from a backup" {
	two_nodes
	ln -s target "$B/symlink"
	ln "$B/symlink" "$B/symlink2"
	mkfifo "$B/fifo"
	exec 7>"$B/file"
	echo written >&7
	ln "$B/file" "$B/link"
	ln "$B/file" "$B/link2"
	rm "$B/file"
	crash b
	exec 7>&- || true
	up b
	eventually 15 holds "$A/link" written

	blockfs backup "$A" backup
	down a
	blockfs recover "$A" --name a --state-dir a.state --from backup
	up a
	all_show '%h %F' "2 regular file" link link2
	all_show '%h %F' "2 symbolic link" symlink symlink2
	all_show %F fifo fifo
	eventually 15 blockfs fsck "$A"
}
