package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// await waits while blocker names a file that is in the way, looking again each
// time that file is woken. After pollWait it fails with block.ErrBusy. It needs
// m.mu, and gives it up meanwhile.
func (m *Master) await(caller *session, blocker func() block.Ino) error {
	return m.awaitFor(caller, proto.PollWait, blocker)
}

func (m *Master) awaitFor(caller *session, patience time.Duration, blocker func() block.Ino) error {
	var deadline <-chan time.Time
	for file := blocker(); file != 0; file = blocker() {
		if deadline == nil {
			deadline = time.After(patience)
		}
		if m.waiters[file] == nil {
			m.waiters[file] = make(chan struct{})
		}
		if err := m.awaitClose(caller, m.waiters[file], deadline); err != nil {
			return err
		}
	}
	return nil
}

// wake lets those who wait on a file look again.
func (m *Master) wake(file block.Ino) {
	m.handOverLocks(file)
	if waiting := m.waiters[file]; waiting != nil {
		close(waiting)
		delete(m.waiters, file)
	}
}

// awaitClose waits, without m.mu, for a channel to be closed or signalled. It fails if the
// deadline comes first, or if the caller's epoch has ended meanwhile.
func (m *Master) awaitClose(caller *session, until <-chan struct{}, deadline <-chan time.Time) (err error) {
	before := caller.epoch
	m.unlocked(func() {
		select {
		case <-until:
		case <-m.life.Done():
		case <-deadline:
			err = block.ErrBusy
		}
	})
	if caller.epoch != before {
		return block.ErrUnregistered
	}
	return err
}

// unlocked runs something slow without m.mu.
func (m *Master) unlocked(slow func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	slow()
}
