#!/usr/bin/env bats
# Files that O_TMPFILE makes.

load cluster

# with_tmpfile runs Python from standard input, in which fd is an unnamed file in $B with "one" in it.
with_tmpfile() {
	timeout 30 python3 -c '
import os, sys
fd = os.open("b", os.O_TMPFILE | os.O_RDWR, 0o600)
os.write(fd, b"one\n")
def link(name): os.link(f"/proc/self/fd/{fd}", name, dst_dir_fd=os.open("b", os.O_RDONLY))
def read(path):
    with open(path) as f: return f.read()
exec(sys.stdin.read())'
}

@test "an unnamed file is in no directory, and leaves nothing behind" {
	two_nodes
	with_tmpfile <<-'EOF'
		os.fsync(fd)
		assert read(f"/proc/self/fd/{fd}") == "one\n"
		assert (os.fstat(fd).st_nlink, os.fstat(fd).st_size) == (0, 4)
		assert os.listdir("a") == os.listdir("b") == []
	EOF
	eventually 15 prints "" disk_copies a.state b.state
}

@test "a link gives it a name with all its bytes and attributes, and later writes follow" {
	two_nodes
	touch "$A/taken"
	for level in MEMORY_AND_DISK_2 MEMORY_ONLY MEMORY_AND_DISK_SER; do
		set_level "$A" "$level"
		with_tmpfile <<-'EOF'
			os.fchmod(fd, 0o640)
			os.setxattr(fd, "user.colour", b"red")
			os.utime(fd, (1, 2))
			try: link("taken")
			except FileExistsError: link("file")
			there = os.stat("a/file")
			assert (there.st_ino, there.st_mode & 0o777, there.st_mtime) == (os.fstat(fd).st_ino, 0o640, 2), there
			assert (read("a/file"), os.getxattr("a/file", "user.colour")) == ("one\n", b"red")
			link("second")
			os.write(fd, b"two\n")
			assert (os.fstat(fd).st_nlink, read("b/file")) == (2, "one\ntwo\n")
			os.close(fd)
			assert read("a/second") == "one\ntwo\n"
		EOF
		prints "$level" attribute "$A/file" level
		rm "$A/file" "$A/second"
	done
	holds "$A/taken"
	eventually 15 prints "" disk_copies a.state b.state
}

@test "what is written after the link outlives a crash of the node" {
	two_nodes
	with_tmpfile <<-EOF
		link("file")
		os.write(fd, b"two\n")
		os.kill($(pid_of b), 9)
	EOF
	eventually 15 is_stopped b
	up b
	eventually 15 holds "$A/file" one two
}
