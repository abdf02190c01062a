// Package session owns a node's registration with the leading master, and makes
// calls under it.
//
// A Link is one registration: the node's end of a proto.Epoch. A Session holds the
// current Link, if there is one. Whenever the node cannot tell what the leader
// believes, as after a call with no answer, it ends the link. The session's owner
// then registers again, which tells the leader everything afresh.
//
// Invariants:
//   - At most one link is current. A link that has ended is never current again.
//   - A link's onEnd function has returned before End does, and before the owner
//     is told to register again.
//   - A registration that was under way when Reregister was called is never installed.
//
// Session.mu is the only lock, and nothing that can block runs under it.
package session

import (
	"context"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
)

// Session is a node's succession of links. It is safe for concurrent use.
type Session struct {
	endpoint *wire.Endpoint
	timeout  time.Duration
	stopped  <-chan struct{}
	lost     chan struct{}

	mu      sync.Mutex
	current *Link         // nil while the node is not registered
	linked  chan struct{} // closed while there is a current link
	attempt int64         // the number of the latest attempt to register
	stale   bool          // Reregister has been called since that attempt began
}

// New returns a session with no link. Its calls wait for a leader until the timeout,
// or until stopped is closed.
func New(endpoint *wire.Endpoint, timeout time.Duration, stopped <-chan struct{}) *Session {
	return &Session{
		endpoint: endpoint, timeout: timeout, stopped: stopped,
		lost: make(chan struct{}, 1), linked: make(chan struct{}),
	}
}

// Current returns the current link, or nil if the node is not registered.
func (s *Session) Current() *Link {
	l, _ := s.state()
	return l
}

func (s *Session) state() (current *Link, linked <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current, s.linked
}

// Lost signals each time the current link ends. The receiver must register again.
func (s *Session) Lost() <-chan struct{} { return s.lost }

// Reregister has the leader told of the node's address, claims and locks as they are
// now. If a registration is under way, it may list older ones, so it is made again.
func (s *Session) Reregister() {
	s.mu.Lock()
	l := s.current
	s.stale = true
	s.mu.Unlock()
	if l != nil {
		l.End()
	}
}

// BeginAttempt returns the number of a new attempt to register. The caller must read
// what it puts in the registration afterwards, so that Reregister cannot be missed.
func (s *Session) BeginAttempt() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempt, s.stale = max(s.attempt+1, time.Now().UnixNano()), false
	return s.attempt
}

// NewLink returns the link for a registration that the leader at addr has accepted.
// Only the caller can use it until Install. Each call of End calls onEnd, which must
// not block.
func (s *Session) NewLink(addr string, reply proto.RegisterReply, onEnd func()) *Link {
	l := &Link{session: s, addr: addr, term: reply.Term, epoch: reply.Epoch, onEnd: onEnd}
	l.life, l.cancel = context.WithCancel(context.Background())
	return l
}

// Install makes a link the current one. It fails if Reregister has been called since
// BeginAttempt: the leader would keep for ever a claim or lock that has ended.
func (s *Session) Install(l *Link) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stale {
		return block.ErrUnregistered
	}
	s.current = l
	close(s.linked)
	return nil
}

// LeaderAnnounced answers proto.AnnounceLeaderCall: it ends a link to any other leader.
func (s *Session) LeaderAnnounced(term uint64) (proto.None, error) {
	if l := s.Current(); l != nil && l.term != term {
		l.End()
	}
	return proto.None{}, nil
}

func (s *Session) end(l *Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.cancel()
	if s.current == l {
		s.current, s.linked = nil, make(chan struct{})
		task.Offer(s.lost, struct{}{})
	}
}
