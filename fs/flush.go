package fs

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/master"
)

// A close that may be the last stores its draft, and the node finds out later
// whether it was. The looks into /proc here only save that work where a descriptor
// is seen to remain, and tell a put's close from its writer's death.

// inspectTimeout bounds a look into /proc. A process that closes a file in exec
// can hold the lock that the look needs until the close is answered.
const (
	inspectTimeout = 100 * time.Millisecond
	// A put gets longer, since to give up could publish half of it.
	putInspectTimeout = 10 * time.Second
)

// verdict is what can be told of a close from the processes involved.
type verdict int

const (
	mayBeLast verdict = iota
	stillOpen
	openerFailed        // it is exiting by a signal, or with a status that stands for one
	openerMayHaveFailed // it is exiting, and has had a signal, but its status is hidden
)

// Flush hears of every close of a descriptor, with nothing to mark the last.
func (fs *FS) Flush(_ <-chan struct{}, req *fuse.FlushIn) fuse.Status {
	h := fs.handle(req.Fh)
	h.flushed.Store(true)
	defer fs.unlock(h.inode.ino, func(owner master.LockOwner, _ *handle) bool { return owner == master.LockOwner{ID: req.LockOwner} })
	return fs.ioStatus("close", h, fs.flush(h, process(req.Pid)))
}

func (fs *FS) flush(h *handle, closer process) error {
	if !h.Access().Write {
		return nil
	}
	if err := fs.abortIfLockLost(h); err != nil {
		return err
	}
	byOpener, known := fs.leaders.together(h.opener, closer)
	if known && !byOpener && !h.openerHasClosed.Load() {
		return h.Failure() // a child has closed what it inherited
	}
	h.openerHasClosed.Store(true)
	if h.closer.Store(uint32(closer)); !h.Changed() {
		return h.Flush()
	}
	fs.noteWrittenSize(h)
	if h.Closing(byOpener); !h.IsPut() && h.IsCheapToFlush() {
		return h.Flush()
	}
	judgement := fs.startJudging(h, closer, byOpener)
	err := h.FlushUnless(func() bool { return judgement() != mayBeLast })
	switch judgement() {
	case openerFailed:
		h.Abort(errWriterFailed)
		fs.ioStatus("close", h, errWriterFailed) // nobody is left to hear it, but for the log and status
		return nil
	case openerMayHaveFailed:
		return h.FlushLater()
	}
	return err
}

// abortIfLockLost keeps what was written under a lock that has been lost from being
// published over the next holder's work.
func (fs *FS) abortIfLockLost(h *handle) error {
	err := fs.checkLocks(h)
	if errors.Is(err, master.ErrLockLost) && h.Changed() {
		h.Abort(err)
	}
	return err
}

// startJudging returns a function that waits for the verdict on a close.
func (fs *FS) startJudging(h *handle, closer process, byOpener bool) func() verdict {
	judged := make(chan verdict, 1)
	go func() { judged <- fs.judge(h, closer, byOpener) }()
	patience, otherwise := inspectTimeout, mayBeLast
	if h.IsPut() {
		patience, otherwise = putInspectTimeout, openerMayHaveFailed
	}
	return sync.OnceValue(func() verdict {
		timeout := time.NewTimer(patience)
		defer timeout.Stop()
		select {
		case v := <-judged:
			return v
		case <-timeout.C:
			return otherwise
		}
	})
}

func (fs *FS) judge(h *handle, closer process, byOpener bool) verdict {
	file := search{
		file:     fileID{fs.device.Load(), uint64(h.inode.ino)},
		thorough: func() bool { return h.FlushedEarly() || !byOpener },
		last:     &h.descriptor,
	}
	// Openers come first: they are the likeliest to hold on, and are not in exec.
	var cleared []process
	for _, opener := range fs.openers(h) {
		holds, dying := opener.holds(file)
		if holds {
			return stillOpen
		}
		if dying && byOpener && opener == h.opener && h.putter != nil {
			if v := h.putter.judgeExit(closer); v != mayBeLast {
				return v
			}
		}
		if !dying {
			cleared = append(cleared, opener)
		}
	}
	others := []process{closer}
	if h.FlushedEarly() { // the opener has handed the file on, perhaps to a shell
		others = append(others, closer.stat().parent)
	}
	for _, other := range others {
		if slices.ContainsFunc(cleared, func(p process) bool { same, _ := fs.leaders.together(p, other); return same }) {
			continue // threads share their descriptors
		}
		if holds, _ := other.holds(file); holds {
			return stillOpen
		}
	}
	return mayBeLast
}

// openers lists some of the processes that opened a handle's draft to write it.
func (fs *FS) openers(h *handle) []process {
	const enough = 4
	openers := []process{h.opener}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, in := range fs.byIno[h.inode.ino] {
		for _, other := range in.handles {
			if other.Access().Write && len(openers) < enough && !slices.Contains(openers, other.opener) {
				openers = append(openers, other.opener)
			}
		}
	}
	return openers
}
