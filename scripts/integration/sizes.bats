#!/usr/bin/env bats
# The kernel goes by the size that an open file has moved on to, and not by the one before.

load cluster

@test "a read-write descriptor seeks and reads to the end that another node has left" {
	two_nodes
	write_to "$A/log" one
	py '
		fd = os.open(path, os.O_RDWR)
		assert os.pread(fd, 2, 0) == b"on"
		print("two", file=open(other, "a"))
		assert os.lseek(fd, 0, os.SEEK_END) == 8
		print("six", file=open(other, "a"))
		assert os.pread(fd, 100, 0) == b"one\ntwo\nsix\n"
		print("x", file=open(other, "w"))
		assert os.lseek(fd, 0, os.SEEK_END) == 2
		assert os.pread(fd, 1, 0) == b"x"' "$A/log" "$B/log"
}

@test "all that fstat shows of a file that has grown can be mapped" {
	two_nodes
	for access in O_RDONLY O_RDWR; do
		write_to "$A/log" one
		py "
			fd = os.open(path, os.$access)
			assert os.pread(fd, 2, 0) == b'on'
			open(other, 'a').write('x' * 20000)
			while os.fstat(fd).st_size == 4: pass
			map_file = ctypes.CDLL(None).mmap
			map_file.restype = ctypes.c_void_p # Python's mmap would make another fstat
			mapped = map_file(None, ctypes.c_size_t(20004), mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(0))
			assert ctypes.string_at(mapped, 20004) == b'one\n' + b'x' * 20000" "$A/log" "$B/log"
	done
}
