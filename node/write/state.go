package write

import (
	"fmt"
	"sync/atomic"
)

// state is where a draft is in its life.
type state uint32

const (
	// unchanged: nothing has been written, so the draft reads as its base version.
	// Only a put has a claim yet.
	unchanged state = iota
	// changed: the draft has a claim, and content of its own.
	changed
	// pending: a close that may have been the last has made the content a pending version.
	pending
	// closeFailed: such a close could not do that, and has told its caller. So unless
	// the draft is written again, its end must not publish it either.
	closeFailed
	// failed: the draft can never be published, and Draft.failure says why. It keeps any
	// content that it had, for its readers and for recovery.
	failed
	// ended: the last writer has gone, or the node has stopped.
	ended
)

// event is something that happens to a draft.
type event uint8

const (
	written       event = iota // an edit, or a truncating open
	prepared                   // its version has become pending
	prepareFailed              // a close could not make it pending
	withdrawn                  // no version is pending any more, and no close has failed
	restarted                  // it has been published, but still has writers
	aborted                    // it must never be published
	finished                   // it has no writer left
)

// transitions gives the state that follows each event. Nothing revives a draft that has
// failed or ended. Any other event that is not listed is a bug.
var transitions = map[state]map[event]state{
	unchanged:   {written: changed, aborted: failed, finished: ended},
	changed:     {written: changed, prepared: pending, prepareFailed: closeFailed, withdrawn: changed, aborted: failed, finished: ended},
	pending:     {withdrawn: changed, restarted: unchanged, aborted: failed, finished: ended},
	closeFailed: {written: changed, prepared: pending, prepareFailed: closeFailed, withdrawn: changed, aborted: failed, finished: ended},
}

// after returns the state that follows an event, and whether the event can happen.
func (s state) after(e event) (state, bool) {
	switch {
	case s == failed && e == finished:
		return ended, true
	case s == failed || s == ended:
		return s, true
	}
	next, ok := transitions[s][e]
	return next, ok
}

// publishable reports whether a draft has content that may yet become a version.
func (s state) publishable() bool { return s == changed || s == pending || s == closeFailed }

// machine holds a draft's state. Any goroutine may read it.
type machine struct{ current atomic.Uint32 }

func (m *machine) get() state { return state(m.current.Load()) }

// on is the only place where a draft's state changes. It needs Draft.mu.
func (m *machine) on(e event) {
	next, ok := m.get().after(e)
	if !ok {
		panic(fmt.Sprintf("event %d cannot happen to a draft in state %d", e, m.get()))
	}
	m.current.Store(uint32(next))
}
