package proc

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// FileID is a file's st_dev and st_ino.
type FileID struct{ Device, Ino uint64 }

// Search is a look through a thread's descriptors for one that can write a file.
type Search struct {
	File FileID
	// Thorough is asked whether to go past the first 64 descriptors. A shell keeps its
	// own low, and a server with thousands must not pay for all of them at every close.
	Thorough func() bool
	// Hint holds the number of the descriptor that the last search found, which is tried first.
	Hint *atomic.Pointer[string]
}

// Finding is the result of a Search.
type Finding int

// The findings.
const (
	NotFound Finding = iota
	Found
	NoDescriptors // the thread seems to have none at all, as when it is exiting
)

// In searches a thread's descriptors.
func (s Search) In(t Thread) Finding {
	dir, err := unix.Open(t.path("fd"), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return NoDescriptors
	}
	defer func() { _ = unix.Close(dir) }()
	if hint := s.Hint.Load(); hint != nil && s.matches(dir, *hint) {
		return Found
	}
	const direntSize, perPage, dots = 24, 64, 2
	var listing [(perPage + dots) * direntSize]byte
	for page := 0; ; page++ {
		n, _ := unix.Getdents(dir, listing[:])
		_, _, descriptors := unix.ParseDirent(listing[:max(n, 0)], -1, nil)
		if page == 0 && len(descriptors) == 0 {
			return NoDescriptors
		}
		if i := slices.IndexFunc(descriptors, func(fd string) bool { return s.matches(dir, fd) }); i >= 0 {
			s.Hint.Store(&descriptors[i])
			return Found
		}
		if isLast := n < perPage*direntSize; isLast || page == 0 && !s.Thorough() {
			return NotFound
		}
	}
}

// matches reports whether a link in /proc/PID/fd is a descriptor that can write the file.
func (s Search) matches(dir int, fd string) bool {
	// With AT_STATX_DONT_SYNC the kernel asks no FUSE daemon, and so not this one.
	var target unix.Statx_t
	var link unix.Stat_t // the link's mode shows what the descriptor was opened for
	return unix.Statx(dir, fd, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &target) == nil &&
		s.File == FileID{unix.Mkdev(target.Dev_major, target.Dev_minor), target.Ino} &&
		unix.Fstatat(dir, fd, &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0
}
