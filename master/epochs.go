package master

import (
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/sessions"
)

// epochEnder makes nodes register again. Until one does, its calls are refused and its
// lease is not renewed, but it keeps its claims, locks and copies.
type epochEnder struct {
	sessions *sessions.Table
	locks    *locks.Table
}

// endLocked ends a session's epoch, if it has one.
func (e *epochEnder) endLocked(s *sessions.Session) {
	if s.Registered() { // if this session has ended, the node's lock requests are a later one's
		e.sessions.EndEpoch(s)
		e.locks.EndEpoch(s.Node.ID)
	}
}

func (e *epochEnder) endAllLocked() {
	for s := range e.sessions.All() {
		e.endLocked(s)
	}
}
