package store

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mincoreSpan is how much of a file is mapped at once to see what is cached.
const mincoreSpan = 1 << 30

// isCached reports whether so many bytes of a file's first size are in the page cache.
func isCached(file *os.File, size, bytes int64) bool {
	// cachestat is much the faster, but needs Linux 6.5, and finds nothing on overlayfs.
	var found unix.Cachestat_t
	if unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{Len: uint64(size)}, &found, 0) == nil && found.Cache > 0 {
		return int64(found.Cache)*int64(os.Getpagesize()) >= bytes
	}
	for offset := int64(0); offset < size && bytes > 0; offset += mincoreSpan {
		bytes -= cachedIn(file, offset, int(min(size-offset, mincoreSpan)))
	}
	return bytes <= 0
}

// cachedIn counts the bytes of a range that are in the page cache: none, if it cannot tell.
func cachedIn(file *os.File, offset int64, length int) (bytes int64) {
	mapping, err := unix.Mmap(int(file.Fd()), offset, length, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Munmap(mapping) }()
	page := os.Getpagesize()
	cached := make([]byte, (length+page-1)/page)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(length), uintptr(unsafe.Pointer(&cached[0]))); errno != 0 {
		return 0
	}
	for _, flags := range cached {
		bytes += int64(flags&1) * int64(page)
	}
	return bytes
}
