package master

import (
	"errors"
	"math"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// lingerWait is how long a request that is not to wait does wait, if the lock in
	// its way Lingers.
	lingerWait = 50 * time.Millisecond
	// maxHandOvers bounds how many waiting requests are granted in one go. The call
	// that each then makes grants more.
	maxHandOvers = 16
)

// lock takes, changes or frees a lock. On a conflict it answers block.ErrLocked.
func (m *Master) lock(s *session, req proto.LockRequest) (proto.None, error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return proto.None{}, err
	}
	want := req.Lock
	want.Owner.Node = s.node.ID
	m.confirmLostLocks(s)
	m.lockQueue.cancel(s.node.ID, req.Ticket)
	if c := s.claims[req.GuardClaim]; c != nil {
		c.Guards = true
	}
	err := m.awaitLingering(s, want, req.Ticket != 0)
	switch {
	case errors.Is(err, block.ErrLocked) && req.Wait:
		if full := m.lockQueue.add(want, req.Ticket); full != nil {
			err = full
		}
	case err != nil:
	case !m.locks.HasRoomFor(want):
		err = block.ErrTooManyLocks
		m.handOverLocks(want.File)
	default:
		m.locks.Set(want)
		m.wake(want.File)
		if want.Mode != proto.Unlocked {
			m.lockHistory.granted(want)
			err = m.recordAbsences()
		}
	}
	return proto.None{}, err
}

// awaitLingering fails with block.ErrLocked if a lock is in the way. A request with
// no ticket first gives a lock that Lingers a moment to go.
func (m *Master) awaitLingering(s *session, want proto.Lock, hasTicket bool) error {
	if blocker, blocked := m.lockBlocker(want); !blocked {
		return nil
	} else if hasTicket || !blocker.Lingers {
		return block.ErrLocked
	}
	err := m.awaitFor(s, lingerWait, func() block.Ino {
		if _, blocked := m.lockBlocker(want); blocked {
			return want.File
		}
		return 0
	})
	if errors.Is(err, block.ErrBusy) {
		return block.ErrLocked
	}
	return err
}

// handOverLocks gives a file's waiting requests the locks that are now free, in
// order of arrival.
func (m *Master) handOverLocks(file block.Ino) {
	for handed, before := 0, -1; handed > before; {
		before = handed
		for _, w := range m.lockQueue.candidates(file, m.locks[file]) {
			if _, blocked := m.lockBlocker(w.want); blocked {
				continue
			}
			if m.locks.HasRoomFor(w.want) { // or else the repeated request is refused
				m.locks.Set(w.want)
			}
			m.lockQueue.finish(w)
			if handed++; handed == maxHandOvers {
				return
			}
		}
	}
}

// readyLocks returns the tickets of the caller's requests that have left the queue.
// It waits a short while for there to be one.
func (m *Master) readyLocks(s *session, _ proto.None) (ready []proto.LockTicket, _ error) {
	waiters := m.lockQueue.of(s.node.ID)
	if err := m.awaitClose(s, waiters.news, time.After(proto.PollWait)); errors.Is(err, block.ErrUnregistered) {
		return nil, err
	}
	ready, waiters.ready = waiters.ready, nil
	return ready, nil
}

// testLock returns a lock that is in the way, or one that is Unlocked.
func (m *Master) testLock(s *session, want proto.Lock) (proto.Lock, error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return proto.Lock{}, err
	}
	blocker, _ := m.lockBlocker(want)
	return blocker, nil
}

// lockBlocker returns a lock that is in the way. Another node's guarding claim
// counts as a lock on the whole file.
func (m *Master) lockBlocker(want proto.Lock) (proto.Lock, bool) {
	if held, found := m.locks.Conflict(want); found || want.Mode == proto.Unlocked || m.locks.Covers(want) {
		return held, found
	}
	for _, c := range m.claims[want.File] {
		if c.Guards && c.session.node.ID != want.Owner.Node {
			owner := proto.LockOwner{Node: c.session.node.ID}
			return proto.Lock{File: want.File, Owner: owner, End: math.MaxInt64, Mode: proto.Exclusive, Lingers: true}, true
		}
	}
	return proto.Lock{}, false
}

// freeLocks frees the locks of a node that has gone, and may not know that.
func (m *Master) freeLocks(s *session) {
	m.lockHistory.nodeLeft(s.node.ID)
	for _, file := range m.locks.RemoveNode(s.node.ID) {
		m.absences.begin(s.node.ID)
		m.wake(file)
	}
}

// restoreLocks replaces a node's locks with those that it says it has. It leaves
// out any that another node has taken while it counted as dead, even if that has
// been freed again. The answers to its heartbeats tell the node of those.
func (m *Master) restoreLocks(s *session, have []proto.Lock, known catalog.Mark) {
	freed := m.locks.RemoveNode(s.node.ID)
	lost, missedGrants := map[proto.LockHolder]bool{}, m.absences.end(s.node.ID, known)
	s.lostLocks = nil
	for _, lock := range have {
		if _, taken := m.locks.Conflict(lock); (taken || missedGrants || m.lockHistory.broken(lock)) && !lost[lock.Holder()] {
			lost[lock.Holder()] = true
			s.lostLocks = append(s.lostLocks, lock.Holder())
		}
	}
	for _, lock := range have {
		if !lost[lock.Holder()] {
			m.locks[lock.File] = append(m.locks[lock.File], lock) // the node has merged its ranges
		}
	}
	if len(lost) > 0 {
		m.log.Warn("file locks were lost while their node was away", "node", s.node.Name, "count", len(lost))
	}
	for _, file := range freed {
		m.wake(file)
	}
}

// confirmLostLocks notes a call that a node makes only once it has had the answer to
// its full report, and so has given up the locks that it lost.
func (m *Master) confirmLostLocks(s *session) {
	s.lostLocks = nil
	m.lockHistory.nodeReturned(s.node.ID)
	delete(m.absences.earlier, s.node.ID)
}
