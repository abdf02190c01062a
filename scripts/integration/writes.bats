#!/usr/bin/env bats
# Every way to change a file, and what those who have it open see.

load cluster

# like_local COMMAND... runs a command on a local file and on blocks, with the
# path last, and compares them. Calls alternate between the nodes.
like_local() {
	local mounts=("$A" "$B") name
	turn=$((1 - ${turn:-1}))
	"$@" "$L/want"
	for name in file rdd_1_1; do
		"$@" "${mounts[turn]}/$name"
		cmp "$L/want" "$B/$name"
		cmp "$L/want" "$A/$name"
	done
}

LEVELS=(MEMORY_AND_DISK MEMORY_ONLY DISK_ONLY_2)

add() { cat "$L/bytes" >>"$1"; }
poke() { overwrite_at "$2" "$1" "poked at $1"; }

@test "appends, writes in place and truncation act as on a local disk" {
	two_nodes
	random 5000001 >"$L/bytes"
	for level in "${LEVELS[@]}"; do
		set_level "$A" "$level"
		like_local add
		like_local poke 4194300
		like_local truncate -s 1234567
		like_local truncate -s 3M
		like_local add
		like_local poke 9000000
		like_local truncate -s 0
		like_local poke 5
		rm "$A"/* "$L/want"
	done
}

@test "fallocate grows a file, keeps its size, and punches holes" {
	two_nodes
	random 2M >"$L/bytes"
	for level in "${LEVELS[@]}"; do
		set_level "$A" "$level"
		like_local add
		like_local fallocate --length 3M
		like_local fallocate --keep-size --length 5M
		like_local fallocate --punch-hole --offset 1000 --length 1M
		like_local fallocate --length 1
		rm "$A"/* "$L/want"
	done
}

@test "a read-write descriptor seeks, and reads what it wrote" {
	two_nodes
	for _ in new stored stored; do
		like_local py '
			file = open(os.open(path, os.O_RDWR | os.O_CREAT), "r+b", 0)
			old = file.read()
			file.seek(3, os.SEEK_END)
			file.write(b"end")
			file.seek(0)
			assert file.read() == old + b"\0\0\0end"
			file.truncate(len(old) + 5)
			assert os.fstat(file.fileno()).st_size == file.seek(0, os.SEEK_END) == len(old) + 5'
	done
}

@test "copy_file_range and sendfile write into the middle of a block" {
	two_nodes
	random 3M | tee "$L/source" >"$A/source"
	like_local truncate -s 1M
	like_local py '
		source = os.open(f"{os.path.dirname(path)}/source", os.O_RDONLY)
		target = os.open(path, os.O_WRONLY)
		assert os.copy_file_range(source, target, 70000, 11, 999999) == 70000
		assert os.sendfile(target, source, 2000000, 5000) == 5000'
}

@test "stores to a shared mapping are published, in a new file and a stored one" {
	two_nodes
	for offset in 0 5000 2999990; do
		like_local py "
			with open(os.open(path, os.O_RDWR | os.O_CREAT), 'r+b') as file:
			    file.truncate(3000000)
			    with mmap.mmap(file.fileno(), 0) as mapping:
			        mapping[$offset:$offset + 6] = b'mapped'"
	done
}

@test "stores to a mapping that outlives its descriptor are published once it is gone" {
	two_nodes
	for text in new old; do
		py "
			libc = ctypes.CDLL(None)
			libc.mmap.restype = ctypes.c_void_p
			fd = os.open(path, os.O_RDWR | os.O_CREAT)
			os.ftruncate(fd, 4)
			address = libc.mmap(None, 4, mmap.PROT_WRITE, mmap.MAP_SHARED, fd, 0)
			os.close(fd)
			ctypes.memmove(address, b'$text\n', 4)" "$A/file"
		eventually 30 holds "$B/file" $text
	done
}

@test "holes take no room, on the writer or on its replica" {
	two_nodes
	set_level "$A" DISK_ONLY_2
	truncate -s 200M "$A/sparse"
	overwrite_at "$A/sparse" 100000000 middle
	append_to "$B/sparse" end
	prints middleend tr -d '\0' <"$A/sparse"
	for node in a b; do (($(du -sm "$node.state/blocks" | cut -f 1) < 20)); done
}

@test "fsync works on a draft, a stored block and a directory, and writing goes on" {
	two_nodes
	for _ in new stored; do
		like_local py '
			with open(path, "ab", 0) as file:
			    for sync in os.fsync, os.fdatasync, os.fsync:
			        sync(file)
			        file.write(b"more\n")'
	done
	sync "$A/file" "$B/file" "$B"
}

@test "fsync does not publish half a put" {
	two_nodes
	write_to "$A/rdd_1_1" old
	start 'file = open(path, "wb", 0); file.write(b"half"); os.fsync(file); pause()' "$A/rdd_1_1"
	holds "$B/rdd_1_1" old
	end_with KILL $!
	holds "$B/rdd_1_1" old
}

@test "a file that is unlinked while it is written stays usable, and never comes back" {
	two_nodes
	for name in file rdd_1_1; do
		for remover in "$A" "$B"; do
			py '
				with open(path, "w+b", 0) as file:
				    file.write(b"before ")
				    os.unlink(other)
				    file.write(b"after")
				    os.fsync(file)
				    assert os.pread(file.fileno(), 99, 0) == b"before after"
				    assert os.fstat(file.fileno()).st_nlink == 0' "$A/$name" "$remover/$name"
			prints "" ls -A "$B"
		done
	done
}

@test "a writer follows its file through another node's renames, and spares its old name" {
	two_nodes
	for name in file rdd_1_1; do
		mkdir "$A/old"
		exec 5>"$A/old/$name"
		echo before >&5
		mv "$B/old/$name" "$B/old/rotated"
		write_to "$B/old/$name" successor
		mv "$B/old" "$B/new"
		echo after >&5
		exec 5>&-
		holds "$B/new/rotated" before after
		holds "$A/new/$name" successor
		rm -r "$A/new"
	done
}

@test "rename refuses what a local disk refuses" {
	two_nodes
	mkdir -p "$A/full/inner" "$A/empty"
	write_to "$A/one" 1
	write_to "$A/two" 2
	fails_with "File exists" py 'rename_no_replace(path, other)' "$B/one" "$B/two"
	fails_with "not empty" mv -T "$B/empty" "$B/full"
	fails_with "not empty" rmdir "$B/full"
	fails_with "Is a directory" py 'os.rename(path, other)' "$B/one" "$B/empty"
	fails_with "Invalid argument" py 'os.rename(path, other)' "$B/full" "$B/full/inner/loop"
	py 'rename_no_replace(path, other)' "$B/one" "$B/three"
	mv -T "$B/full" "$B/empty"
	prints $'empty\nthree\ntwo' ls "$A"
	holds "$A/three" 1
	holds "$A/two" 2
}

@test "a reader keeps its version through a write, a rewrite, a removal and an append to a BlockId" {
	two_nodes
	random 9M >"$L/want"
	patch() { overwrite_at "$1" 8000000 "$2"; }
	remove() { rm "$1"; }
	replace() { write_to "$1.new" "$2" && mv "$1.new" "$1"; }
	for name in file rdd_1_1; do
		for change in append_to patch write_to replace remove; do
			[[ "$change $name" != "append_to file" ]] || continue # which its readers follow
			echo "$change $name"
			cp "$L/want" "$A/$name"
			exec 5<"$A/$name" 6<"$B/$name"
			$change "$A/$name" changed
			cmp "$L/want" - <&5
			cmp "$L/want" - <&6
			exec 5<&- 6<&-
		done
	done
}

@test "a removed block's space is freed when its last reader closes it" {
	up a --memory 10MiB
	set_level "$A" MEMORY_ONLY
	random 4M | tee "$L/want" >"$A/block"
	exec 5<"$A/block"
	rm "$A/block"
	is_absent "$A/block"
	(($(figure_of a .used.memory) >= 4 << 20))
	cmp "$L/want" - <&5
	exec 5<&-
	eventually 30 prints 0 figure_of a .used.memory
}

@test "st_ino is the same on every node, through versions, renames and a restart" {
	two_nodes
	touch "$A/rdd_1_1"
	inode=$(stat -c %i "$A/rdd_1_1")
	write_to "$B/rdd_1_1" rewritten
	mv "$A/rdd_1_1" "$A/file"
	append_to "$A/file" appended
	set_level "$B/file" DISK_ONLY
	down a
	up a
	prints "$inode" stat -c %i "$A/file"
	prints "$inode file" ls -i "$B"
	rm "$A/file"
	touch "$A/file"
	[[ $(stat -c %i "$B/file") != "$inode" ]]
}

@test "a hard link to a directory gets EPERM" {
	up a
	mkdir "$A/dir"
	fails_with "not permitted" ln --directory "$A/dir" "$A/link"
	prints dir ls -A "$A"
}

# written NODE prints how many bytes a node has written, to files and to sockets.
written() { awk '$1 == "wchar:" { print $2 }' "/proc/$(pid_of "$1")/io"; }

@test "an append to a large block neither copies it nor sends it again" {
	two_nodes
	cost() { echo $(($(written a) + $(written b) + $(figure_of a .sent) + $(figure_of b .sent))); }
	random 64M >"$L/want"
	for level in MEMORY_AND_DISK DISK_ONLY_2 MEMORY_ONLY_2; do
		set_level "$A" $level
		cp "$L/want" "$A/log"
		before=$(cost)
		for n in 1 2 3; do append_to "$A/log" $n; done
		spent=$(($(cost) - before))
		((spent < 16 << 20)) || fail "three appends at $level moved $spent bytes"
		seq 3 | cat "$L/want" - | cmp - "$B/log"
		rm "$A/log"
	done
}

@test "an open that is refused truncates nothing" {
	two_nodes
	write_to "$A/file" old
	exec 5<"$A/file"
	exec 6>>"$A/file"
	echo more >&6
	fails_with "Stale file handle" write_to /dev/fd/5 new
	exec 5<&- 6>&-
	holds "$B/file" old more
}
