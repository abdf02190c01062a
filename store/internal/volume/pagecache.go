package volume

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mincoreSpan is how much of a file is mapped at once to see what is cached.
const mincoreSpan = 1 << 30

// Map maps a range of a file for reading.
func Map(file *os.File, offset, length int64) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), offset, int(length), unix.PROT_READ, unix.MAP_SHARED)
}

// Unmap ends a mapping, unless it is nil.
func Unmap(mapping []byte) {
	if mapping != nil {
		_ = unix.Munmap(mapping) // fails only for a range that is not mapped
	}
}

// IsCached reports whether the page cache has at least so many of a file's first size bytes.
func IsCached(file *os.File, size, atLeast int64) bool {
	// cachestat is much faster than mincore, but needs Linux 6.5, and finds nothing on overlayfs.
	var found unix.Cachestat_t
	if unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{Len: uint64(size)}, &found, 0) == nil && found.Cache > 0 {
		return int64(found.Cache)*int64(os.Getpagesize()) >= atLeast
	}
	for offset := int64(0); offset < size && atLeast > 0; offset += mincoreSpan {
		atLeast -= cachedBytes(file, offset, min(size-offset, mincoreSpan))
	}
	return atLeast <= 0
}

// cachedBytes counts the bytes of a range that are in the page cache. It returns 0 if it cannot tell.
func cachedBytes(file *os.File, offset, length int64) (bytes int64) {
	mapping, err := Map(file, offset, length)
	if err != nil {
		return 0
	}
	defer Unmap(mapping)
	page := int64(os.Getpagesize())
	cached := make([]byte, (length+page-1)/page)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(length), uintptr(unsafe.Pointer(&cached[0]))); errno != 0 {
		return 0
	}
	for _, flags := range cached {
		bytes += int64(flags&1) * page
	}
	return bytes
}
