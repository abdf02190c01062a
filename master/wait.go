package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// No call waits for long. When its time is up it fails with block.ErrBusy, and the node
// asks again unless its own caller has been interrupted.

// await calls try with t.mu held. If try returns a channel, await waits without t.mu for
// that to be closed, and calls try again. So try can check a condition and act on it in
// one critical section. await fails as awaitSignal does, after at most patience in all.
func (t *term) await(caller sessions.Caller, patience time.Duration, try func() (retry <-chan struct{})) error {
	var deadline <-chan time.Time
	for {
		var retry <-chan struct{}
		t.mu.Lock()
		err := caller.Check()
		if err == nil {
			retry = try()
		}
		t.mu.Unlock()
		if retry == nil {
			return err
		}
		if deadline == nil {
			deadline = time.After(patience)
		}
		if err := t.awaitSignal(caller, retry, deadline); err != nil {
			return err
		}
	}
}

// awaitSignal waits to receive from a channel. It fails with block.ErrBusy if the deadline
// comes first, and with block.ErrUnregistered if the caller's epoch has ended meanwhile.
func (t *term) awaitSignal(caller sessions.Caller, signal <-chan struct{}, deadline <-chan time.Time) error {
	select {
	case <-signal:
		return caller.Check()
	case <-t.ctx.Done():
		return errNotLeader
	case <-deadline:
		if err := caller.Check(); err != nil {
			return err
		}
		return block.ErrBusy
	}
}

// awaitStage waits for a stage of the takeover, for up to proto.PollWait.
func (t *term) awaitStage(caller sessions.Caller, s stage) error {
	if s.reached() {
		return nil
	}
	return t.awaitSignal(caller, s, time.After(proto.PollWait))
}

// fileWaiters has a channel for each file that some call is waiting on. The channel is
// closed when the file's entry changes, or one of its claims ends. term.mu guards it.
type fileWaiters map[block.Ino]chan struct{}

// next returns the channel that the next wake of a file closes.
func (w fileWaiters) next(file block.Ino) <-chan struct{} {
	if w[file] == nil {
		w[file] = make(chan struct{})
	}
	return w[file]
}

// has reports whether a call has waited on a file since its last wake.
func (w fileWaiters) has(file block.Ino) bool { return w[file] != nil }

func (w fileWaiters) wake(file block.Ino) {
	if waiting := w[file]; waiting != nil {
		close(waiting)
		delete(w, file)
	}
}
