package fs

import (
	"errors"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// process is a thread's id, as a request gives it: 0 for one in another pid
// namespace. Whatever cannot be found out about it is taken to be false.
type process uint32

type fileID struct{ device, ino uint64 }

func (p process) path(name string) string {
	return "/proc/" + strconv.FormatUint(uint64(p), 10) + "/" + name
}

// search is a look for a descriptor that can write a file.
type search struct {
	file fileID
	// thorough says whether to go past the first 64 descriptors. A shell keeps its
	// own low, and a server with thousands must not pay for all at every close.
	thorough func() bool
	last     *atomic.Pointer[string] // the descriptor that was found before
}

// holds reports whether the process has such a descriptor, and whether it seems
// to have none at all, as when it is exiting.
func (p process) holds(s search) (holds, dying bool) {
	dir, err := unix.Open(p.path("fd"), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, true
	}
	defer func() { _ = unix.Close(dir) }()
	if last := s.last.Load(); last != nil && writes(dir, *last, s.file) {
		return true, false
	}
	const direntSize, perPage = 24, 64
	var listing [(perPage + 2) * direntSize]byte
	for page := 0; ; page++ {
		n, _ := unix.Getdents(dir, listing[:])
		_, _, descriptors := unix.ParseDirent(listing[:max(n, 0)], -1, nil)
		if i := slices.IndexFunc(descriptors, func(fd string) bool { return writes(dir, fd, s.file) }); i >= 0 {
			s.last.Store(&descriptors[i])
			return true, false
		}
		if n < len(listing)-2*direntSize || page == 0 && !s.thorough() {
			return false, page == 0 && len(descriptors) == 0
		}
	}
}

func writes(dir int, fd string, file fileID) bool {
	// DONT_SYNC asks no filesystem's daemon, and so not this one.
	var target unix.Statx_t
	var link unix.Stat_t // its mode is that of the open
	return unix.Statx(dir, fd, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &target) == nil &&
		file == fileID{unix.Mkdev(target.Dev_major, target.Dev_minor), target.Ino} &&
		unix.Fstatat(dir, fd, &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0
}

// leaders remembers some processes with several threads. To ask the kernel whether
// a thread is one of theirs is far quicker than to read its status.
type leaders struct {
	recent [8]atomic.Uint32
	next   atomic.Uint32
}

// of returns the process that a thread belongs to.
func (l *leaders) of(thread process) process {
	if thread == 0 || thread.leads(thread) {
		return thread
	}
	for i := range l.recent {
		if known := process(l.recent[i].Load()); known != 0 && known.leads(thread) {
			return known
		}
	}
	ids := thread.status("Tgid")
	if len(ids) != 1 {
		return thread
	}
	l.recent[l.next.Add(1)%uint32(len(l.recent))].Store(ids[0])
	return process(ids[0])
}

// together reports whether a thread is of the same process as one that is running,
// and whether that is known for sure.
func (l *leaders) together(thread, running process) (same, known bool) {
	if thread == 0 || running == 0 {
		return thread == running, false
	}
	if thread == running || thread.leads(running) {
		return true, true
	}
	leader := l.of(running)
	if leader.leads(thread) {
		return true, true
	}
	return false, leader.leads(running) && found(unix.Kill(int(thread), 0)) // or else the thread has ended
}

// leads sends signal 0, which only asks.
func (p process) leads(thread process) bool { return found(unix.Tgkill(int(p), int(thread), 0)) }

func found(signalling error) bool { return signalling == nil || errors.Is(signalling, unix.EPERM) }
