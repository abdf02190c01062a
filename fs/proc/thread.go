// Package proc finds out, through /proc and signal 0, about the threads that make
// FUSE requests: their process, groups, signals, descriptors and manner of exit.
//
// A thread can end at any moment, and /proc can hide it. So nothing here returns an
// error: whatever cannot be found out is reported as false or empty. The package
// has no locks.
package proc

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Thread is a thread's id, as a FUSE request gives it. A process is named by its
// first thread.
type Thread uint32

// Unknown stands for every thread that is outside this process's PID namespace.
const Unknown Thread = 0

func (t Thread) path(name string) string {
	return "/proc/" + strconv.FormatUint(uint64(t), 10) + "/" + name
}

// Mounted reports whether /proc belongs to this process's PID namespace, and so numbers
// threads as the kernel's requests do.
func Mounted() bool { return mounted() }

var mounted = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// Visible reports whether /proc lets this process read the thread's Stat.
func (t Thread) Visible() bool { return unix.Access(t.path("stat"), unix.R_OK) == nil }

// BelongsTo reports whether the thread is one of a process's. It sends signal 0, which has no effect.
func (t Thread) BelongsTo(process Thread) bool {
	return TargetExists(unix.Tgkill(int(process), int(t), 0))
}

func (t Thread) exists() bool { return TargetExists(unix.Kill(int(t), 0)) }

// TargetExists reports whether the result of sending a signal shows that its target exists.
func TargetExists(err error) bool { return err == nil || errors.Is(err, unix.EPERM) }

// Processes finds the process of a thread. It remembers a few recent processes with several
// threads, because to ask the kernel whether a thread is one of theirs is far quicker than
// to read the thread's status. The zero value is ready for concurrent use.
type Processes struct {
	recent [8]atomic.Uint32
	next   atomic.Uint32
}

// Of returns the process that a thread belongs to, or the thread itself if that is unknown.
func (p *Processes) Of(thread Thread) Thread {
	if thread == Unknown || thread.BelongsTo(thread) {
		return thread
	}
	for i := range p.recent {
		if process := Thread(p.recent[i].Load()); process != Unknown && thread.BelongsTo(process) {
			return process
		}
	}
	ids := thread.status().numbers("Tgid")
	if len(ids) != 1 {
		return thread
	}
	p.recent[p.next.Add(1)%uint32(len(p.recent))].Store(ids[0])
	return Thread(ids[0])
}

// Same reports whether a thread, which may have ended, is of the same process as one
// that is running, and whether that answer is certain.
func (p *Processes) Same(thread, running Thread) (same, certain bool) {
	if thread == Unknown || running == Unknown {
		return thread == running, false
	}
	if thread == running || running.BelongsTo(thread) {
		return true, true
	}
	process := p.Of(running)
	if thread.BelongsTo(process) {
		return true, true
	}
	// A thread that has ended belongs to no process now, but may have belonged to this one.
	return false, running.BelongsTo(process) && thread.exists()
}
