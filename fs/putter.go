package fs

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// reapTimeout is how long a process's parent gets to collect it. Only then does the
// kernel give its exit status to a node that may not trace it.
const reapTimeout = time.Second

var (
	errWriterFailed = block.ErrIO.Errorf("the put is abandoned: its writer was killed, or exited with a status over 128")
	errWriterGone   = block.ErrIO.Errorf("the put is abandoned: its writer never closed it, and has ended in a way that this node cannot see")
	errUnseenPutter = errors.New("this node cannot see the process in /proc, and so could not tell if it were killed halfway through a put: " +
		"run the node in the host's PID namespace, or use blockfs compute, or write another name and rename that")
)

// procIsOwn reports whether /proc numbers processes as the kernel's requests do.
var procIsOwn = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// putters remembers the last process that began a put. One process often makes
// thousands, and to find it in /proc and open a pidfd is a twentieth of a small one.
type putters struct {
	mu    sync.Mutex
	last  process // or 0
	pidfd int
}

// check refuses a put by a thread whose death would look like a close.
func (ps *putters) check(thread process) error {
	if thread == 0 || !procIsOwn() || !ps.isOfLast(thread) && unix.Access(thread.path("stat"), unix.R_OK) != nil {
		return errUnseenPutter
	}
	return nil
}

func (ps *putters) isOfLast(thread process) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.lastExists() && ps.last.leads(thread)
}

// lastExists asks by the pidfd, since another process may have got the id. It needs ps.mu.
func (ps *putters) lastExists() bool {
	return ps.last != 0 && found(unix.PidfdSendSignal(ps.pidfd, 0, nil, 0))
}

// open returns a putter, which must be closed.
func (ps *putters) open(id process) *putter {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.last != id || !ps.lastExists() {
		pidfd, err := unix.PidfdOpen(int(id), 0)
		if err != nil {
			return &putter{id: id, pidfd: -1}
		}
		if ps.last != 0 {
			_ = unix.Close(ps.pidfd)
		}
		ps.last, ps.pidfd = id, pidfd
	}
	own, _ := unix.FcntlInt(uintptr(ps.pidfd), unix.F_DUPFD_CLOEXEC, 0) // -1 if it fails
	return &putter{id: id, pidfd: own}
}

// putter is the process that has opened a put, which is abandoned if that fails.
type putter struct {
	id           process
	pidfd        int         // keeps its exit status, on Linux 6.15 and later; or -1
	statusHidden atomic.Bool // it closed the put by exiting, with a status that /proc hides
	signalled    atomic.Bool // and that looked like a kill

	mu sync.Mutex // guards the use of pidfd
}

func (p *putter) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pidfd >= 0 {
		_ = unix.Close(p.pidfd)
	}
	p.pidfd = -1
}

// isFailure is true of a signal, and of the statuses by which shells and runtimes
// report one that they have caught.
func isFailure(status syscall.WaitStatus) bool {
	const lastOrdinary = 128
	return !status.Exited() || status.ExitStatus() > lastOrdinary
}

// judgeExit gives the verdict on a close by one of the putter's threads.
func (p *putter) judgeExit(closer process) verdict {
	thread := closer.stat()
	switch {
	case !thread.exiting:
		return mayBeLast
	case isFailure(thread.status):
		return openerFailed
	case closer.showsStatus():
		return mayBeLast
	}
	// One thread's exit ends the others with SIGKILL, so the flag alone proves nothing.
	p.signalled.Store(thread.signalled && p.id.stat().signalled)
	if p.statusHidden.Store(true); p.signalled.Load() {
		return openerMayHaveFailed
	}
	return mayBeLast
}

// failure says why a put that has ended must not be published, if that is so. It
// looks at the process only if the put's last close has not settled the matter.
func (p *putter) failure(asFlushed, everFlushed bool) error {
	if asFlushed && !p.statusHidden.Load() {
		return nil
	}
	shown := p.id.showsStatus() // first, since it is also true of a process that has gone
	now := p.id.stat()
	status, known := p.exitStatus(0)
	switch {
	case known:
	case now.exists && !now.exiting:
		return nil
	case now.exists && shown:
		status, known = now.status, true
	default:
		status, known = p.exitStatus(reapTimeout)
	}
	switch {
	case known && isFailure(status), !known && (p.signalled.Load() || !p.statusHidden.Load() && now.signalled):
		return errWriterFailed
	case !known && !everFlushed:
		return errWriterGone
	}
	return nil
}

// exitStatus waits for the process to have been collected by its parent.
func (p *putter) exitStatus(patience time.Duration) (syscall.WaitStatus, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for deadline := time.Now().Add(patience); ; {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		err := unix.IoctlPidfdInfo(p.pidfd, &info)
		if exited := info.Mask&unix.PIDFD_INFO_EXIT != 0; err != nil || exited || !time.Now().Before(deadline) {
			return syscall.WaitStatus(info.Exit_code), err == nil && exited
		}
		// With no events asked for, poll waits for POLLHUP, which comes at the collection.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd)}}, int(time.Until(deadline).Milliseconds())+1)
	}
}
