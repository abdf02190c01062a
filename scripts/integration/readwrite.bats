#!/usr/bin/env bats
# Descriptors that both read and write use the page cache, which must never show stale bytes.

load cluster

# pages TEXT prints three pages of one letter each.
pages() { py 'sys.stdout.write("".join(letter * 4096 for letter in path))' "$1"; }

@test "reads through a read-write descriptor need no node once they are cached" {
	two_nodes
	put_random 1M "$A/db"
	start '
		fd = os.open(path, os.O_RDWR)
		before = os.pread(fd, 500000, 0)
		pause()
		assert os.pread(fd, 500000, 0) == before
		os.mkdir("read")' "$B/db"
	reader=$!
	freeze b
	kill -USR1 "$reader"
	eventually 30 test -e read
	thaw b
	wait "$reader"
}

@test "a lock, an fstat and a first write each show what another node has written" {
	two_nodes
	for step in 'fcntl.lockf(fd, fcntl.LOCK_SH)' 'os.fstat(fd)' 'os.pwrite(fd, b"c", 12287)'; do
		pages abc >"$A/db"
		start "
			fd = os.open(path, os.O_RDWR)
			assert os.pread(fd, 4097, 0)[-2:] == b'ab'
			pause()
			$step
			assert os.pread(fd, 4097, 0)[-2:] == b'xy'" "$B/db"
		pages xyc >"$A/db"
		finish $!
		cmp <(pages xyc) "$A/db"
	done
}

@test "a new open never gets the cached pages of an earlier version" {
	two_nodes
	for text in abc xyz; do
		pages "$text" >"$A/db"
		for _ in 1 2; do cmp <(pages "$text") - <>"$B/db"; done
		py 'os.pwrite(os.open(path, os.O_RDWR), b"!", 0)' "$B/db"
		prints ! head -c 1 <>"$B/db"
	done
}

@test "writes by every other path on the node show through a cached descriptor" {
	two_nodes
	write_to "$A/db" 0123456789
	start '
		fd = os.open(path, os.O_RDWR)
		def expect(text):
		    assert (got := os.pread(fd, len(text), 0)) == text, got
		expect(b"0123456789")
		pause()
		os.pwrite(os.open(other, os.O_RDWR), b"a", 0)
		expect(b"a123456789")
		os.pwrite(os.open(other, os.O_WRONLY), b"b", 1)
		expect(b"ab23456789")
		os.pwrite(os.open(other, os.O_WRONLY | os.O_DSYNC), b"c", 2)
		expect(b"abc3456789")
		os.truncate(other, 4)
		os.write(os.open(other, os.O_WRONLY | os.O_APPEND), b"def")
		expect(b"abc3def")
		os.write(os.open(other, os.O_WRONLY | os.O_TRUNC), b"new")
		expect(b"new")' "$B/db" "$B/moved"
	mv "$A/db" "$A/moved" # the new name has another of the kernel's inodes
	finish $!
	prints new cat "$A/moved"
}

@test "a first write within a cached page shows the rest of that page as another node has left it" {
	two_nodes
	py '
		for _ in range(5):
		    with open(other, "w") as file: file.write("old")
		    fd = os.open(path, os.O_RDWR)
		    assert os.pread(fd, 2, 0) == b"ol"
		    with open(other, "w") as file: file.write("new")
		    os.pwrite(fd, b"N", 0)
		    assert os.pread(fd, 2, 0) == b"Ne"
		    os.close(fd)' "$B/db" "$A/db"
}

@test "a reader that has another version puts none of it in a writer's cache" {
	two_nodes
	write_to "$A/db" old
	py '
		import mmap
		writer, reader = os.open(path, os.O_RDWR), os.open(path, os.O_RDONLY)
		with open(other, "w") as file: file.write("new\n")
		fcntl.lockf(writer, fcntl.LOCK_EX)
		mmap.mmap(reader, 3, prot=mmap.PROT_READ)[0]
		assert os.pread(writer, 3, 0) == b"new"
		assert os.pread(reader, 3, 0) == b"old"' "$B/db" "$A/db"
	write_to "$A/log" old
	py '
		writer, reader = os.open(path, os.O_RDWR), os.open(path, os.O_RDONLY)
		with open(other, "a") as file: file.write("more")
		os.pwrite(writer, b"w" * 4096, 0)
		while os.pread(reader, 8, 0) == b"old\n": pass
		os.close(reader)
		assert os.pread(writer, 8, 0) == b"w" * 8' "$B/log" "$A/log"
}

@test "a lock is granted while a mapping has many dirty pages of an earlier version" {
	two_nodes
	put_random 8M "$A/db"
	py '
		import mmap
		fd = os.open(path, os.O_RDWR)
		mapped = mmap.mmap(fd, 0)
		for offset in range(0, 8 << 20, 8192): mapped[offset] = 1
		with open(other, "wb") as file: file.write(b"n" * (8 << 20))
		fcntl.lockf(fd, fcntl.LOCK_EX)
		assert os.pread(fd, 1, 4096) == b"n"' "$B/db" "$A/db"
}

@test "SQLite can write a database that was empty when it connected" {
	two_nodes
	py '
		import sqlite3
		early = sqlite3.connect(path, isolation_level=None)
		creator = sqlite3.connect(other, isolation_level=None)
		creator.execute("create table t(x)")
		creator.close()
		early.execute("insert into t values (1)")' "$B/db" "$A/db"
}
