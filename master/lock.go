package master

import (
	"errors"
	"math"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// lingerWait is how long a request that is not to wait does wait, if the lock in
	// its way Lingers.
	lingerWait = 50 * time.Millisecond
	// maxHandOvers bounds how many waiting requests are granted in one go. The call
	// that each then makes grants more.
	maxHandOvers = 16
)

// lockRequest asks for a lock. If it is to wait and cannot be granted, it is queued
// under its ticket. The master later sets the lock aside for it and announces the
// ticket, and the node repeats the request. To give up, the node repeats it without Wait.
type lockRequest struct {
	Locking locking
	Ticket  lockTicket `msgpack:",omitempty"`
}

// lockHolder stands for all of one owner's locks on one file, which are lost together.
type lockHolder struct {
	File  block.Ino
	Owner LockOwner
}

// lock takes, changes or frees a lock. On a conflict it answers block.ErrLocked.
func (m *Master) lock(s *session, req lockRequest) (none, error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return none{}, err
	}
	want := req.Locking.Lock
	want.Owner.Node = s.node.ID
	m.confirmLostLocks(s)
	m.lockQueue.cancel(s.node.ID, req.Ticket)
	if c := s.claims[req.Locking.Guard]; c != nil {
		c.Guards = true
	}
	err := m.awaitLingering(s, want, req.Ticket != 0)
	switch {
	case errors.Is(err, block.ErrLocked) && req.Locking.Wait:
		if full := m.lockQueue.add(want, req.Ticket); full != nil {
			err = full
		}
	case err != nil:
	case !m.locks.hasRoomFor(want):
		err = block.ErrTooManyLocks
		m.handOverLocks(want.File)
	default:
		m.locks.set(want)
		m.wake(want.File)
		if want.Mode != Unlocked {
			m.lockHistory.granted(want)
			err = m.recordAbsences()
		}
	}
	return none{}, err
}

// awaitLingering fails with block.ErrLocked if a lock is in the way. A request with
// no ticket first gives a lock that Lingers a moment to go.
func (m *Master) awaitLingering(s *session, want Lock, hasTicket bool) error {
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
			if m.locks.hasRoomFor(w.want) { // or else the repeated request is refused
				m.locks.set(w.want)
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
func (m *Master) readyLocks(s *session, _ none) (ready []lockTicket, _ error) {
	waiters := m.lockQueue.of(s.node.ID)
	if err := m.awaitClose(s, waiters.news, time.After(pollWait)); errors.Is(err, block.ErrUnregistered) {
		return nil, err
	}
	ready, waiters.ready = waiters.ready, nil
	return ready, nil
}

// testLock returns a lock that is in the way, or one that is Unlocked.
func (m *Master) testLock(s *session, want Lock) (Lock, error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return Lock{}, err
	}
	blocker, _ := m.lockBlocker(want)
	return blocker, nil
}

// lockBlocker returns a lock that is in the way. Another node's guarding claim
// counts as a lock on the whole file.
func (m *Master) lockBlocker(want Lock) (Lock, bool) {
	if held, found := m.locks.conflict(want); found || want.Mode == Unlocked || m.locks.covers(want) {
		return held, found
	}
	for _, c := range m.claims[want.File] {
		if c.Guards && c.session.node.ID != want.Owner.Node {
			owner := LockOwner{Node: c.session.node.ID}
			return Lock{File: want.File, Owner: owner, End: math.MaxInt64, Mode: Exclusive, Lingers: true}, true
		}
	}
	return Lock{}, false
}

// freeLocks frees the locks of a node that has gone, and may not know that.
func (m *Master) freeLocks(s *session) {
	m.lockHistory.nodeLeft(s.node.ID)
	for _, file := range m.locks.removeNode(s.node.ID) {
		m.absences.begin(s.node.ID)
		m.wake(file)
	}
}

// restoreLocks replaces a node's locks with those that it says it has. It leaves
// out any that another node has taken while it counted as dead, even if that has
// been freed again. The answers to its heartbeats tell the node of those.
func (m *Master) restoreLocks(s *session, have []Lock, known catalog.Mark) {
	freed := m.locks.removeNode(s.node.ID)
	lost, missedGrants := map[lockHolder]bool{}, m.absences.end(s.node.ID, known)
	s.lostLocks = nil
	for _, lock := range have {
		if _, taken := m.locks.conflict(lock); (taken || missedGrants || m.lockHistory.broken(lock)) && !lost[lock.holder()] {
			lost[lock.holder()] = true
			s.lostLocks = append(s.lostLocks, lock.holder())
		}
	}
	for _, lock := range have {
		if !lost[lock.holder()] {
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
