package closes

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
)

// reapTimeout is how long a process's parent gets to wait for it. Only then does the
// kernel give its exit status to a node that may not trace it.
const reapTimeout = time.Second

// ErrWriterFailed is why a put is abandoned after the verdict WriterFailed.
var ErrWriterFailed = block.ErrIO.Errorf("the put is abandoned: its writer was killed, or exited with a status over 128")

var errWriterGone = block.ErrIO.Errorf("the put is abandoned: its writer never closed it, and has ended in a way that this node cannot see")

// hiddenExit records whether a put was closed by an exit whose status /proc hid.
type hiddenExit int32

const (
	noHiddenExit hiddenExit = iota
	hiddenWithoutSignal
	hiddenAfterSignal // it looked like a kill
)

// exitWatch finds out how the process that has opened a put ends.
type exitWatch struct {
	process proc.Thread
	hidden  atomic.Int32 // a hiddenExit

	mu    sync.Mutex
	pidfd int // keeps the exit status, on Linux 6.15 and later; or noPidfd
}

func (w *exitWatch) noteHidden(exit hiddenExit) { w.hidden.Store(int32(exit)) }

func (w *exitWatch) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pidfd != noPidfd {
		_ = unix.Close(w.pidfd)
	}
	w.pidfd = noPidfd
}

// isFailure is true of a signal, and of the statuses by which shells and runtimes
// report one that they have caught.
func isFailure(status syscall.WaitStatus) bool {
	const lastOrdinary = 128
	return !status.Exited() || status.ExitStatus() > lastOrdinary
}

// judgeClose gives the verdict on a close by one of the process's threads.
func (w *exitWatch) judgeClose(closer proc.Thread) Verdict {
	thread := closer.Stat()
	switch {
	case !thread.Exiting:
		return MayBeLast
	case isFailure(thread.ExitStatus):
		return WriterFailed
	case closer.ShowsExitStatus():
		return MayBeLast
	case thread.Signalled && w.process.Stat().Signalled:
		// An ordinary exit ends a process's other threads with SIGKILL, so one thread's flag proves nothing.
		w.noteHidden(hiddenAfterSignal)
		return WriterMayHaveFailed
	}
	w.noteHidden(hiddenWithoutSignal)
	return MayBeLast
}

// failure says why a put that has ended must not be published, if that is so. It looks
// at the process only if the verdict on the put's last close has left that open.
func (w *exitWatch) failure(asFlushed, everFlushed bool) error {
	if asFlushed && hiddenExit(w.hidden.Load()) == noHiddenExit {
		return nil
	}
	shown := w.process.ShowsExitStatus() // before Stat, since it is also true of a process that has gone
	now := w.process.Stat()
	status, known := w.reapedStatus(0)
	switch {
	case known:
	case now.Exists && !now.Exiting:
		return nil
	case now.Exists && shown:
		status, known = now.ExitStatus, true
	default:
		status, known = w.reapedStatus(reapTimeout)
	}
	switch hidden := hiddenExit(w.hidden.Load()); {
	case known && isFailure(status):
		return ErrWriterFailed
	case known:
		return nil
	case hidden == hiddenAfterSignal, hidden == noHiddenExit && now.Signalled: // with no status, a signal before the exit counts as a kill
		return ErrWriterFailed
	case !everFlushed:
		return errWriterGone
	}
	return nil
}

// reapedStatus returns the process's exit status, if its parent waits for it within a time limit.
func (w *exitWatch) reapedStatus(limit time.Duration) (status syscall.WaitStatus, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for deadline := time.Now().Add(limit); ; {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		err := unix.IoctlPidfdInfo(w.pidfd, &info)
		if exited := info.Mask&unix.PIDFD_INFO_EXIT != 0; err != nil || exited || !time.Now().Before(deadline) {
			return syscall.WaitStatus(info.Exit_code), err == nil && exited
		}
		// With no events asked for, poll waits for POLLHUP, which comes when the process is reaped.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(w.pidfd)}}, int(time.Until(deadline).Milliseconds())+1)
	}
}
