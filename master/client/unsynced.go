package client

import (
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
)

// maxUndone bounds the files and directories whose losses are remembered from earlier power cuts.
const maxUndone = 1 << 16

var errUndone = block.ErrIO.Errorf("a power cut to the masters has undone changes before they were synced")

// unsynced has the node's changes that have been acknowledged, and that a power cut to the masters
// could still undo. Each registration asks which of them it has, so that an fsync can fail for those.
type unsynced struct {
	mu      sync.Mutex
	changes []acknowledged // oldest first
	// The first awaited changes are durable once the leader's catalog is so up to awaitedUntil.
	awaited      int
	awaitedUntil catalog.Position

	losses int                // how many registrations have found changes undone
	undone map[block.Ino]bool // what those had changed, and whether an fsync of it has been told
}

// acknowledged is one change.
type acknowledged struct {
	id   uint64
	keys []catalog.Key
	file block.Ino // that it has left at its first key, or 0
}

// note records a change that the leader has acknowledged on a link. It fails if that link has ended,
// since the next registration may have been sent without the change. The caller then repeats its call.
func (u *unsynced) note(l *session.Link, change acknowledged) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if l.Context().Err() != nil {
		return block.ErrUnregistered
	}
	u.changes = append(u.changes, change)
	return nil
}

// count comes before a heartbeat, for forgetDurable.
func (u *unsynced) count() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.changes)
}

// forgetDurable follows a heartbeat, whose latest position has the changes that were counted before it.
func (u *unsynced) forgetDurable(counted int, latest, durable catalog.Position) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.awaited > 0 && durable.Before(u.awaitedUntil) {
		return
	}
	u.changes = slices.Delete(u.changes, 0, u.awaited)
	u.awaited, u.awaitedUntil = counted-u.awaited, latest
}

// ids lists the changes for a registration.
func (u *unsynced) ids() []uint64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	ids := make([]uint64, len(u.changes))
	for i, change := range u.changes {
		ids[i] = change.id
	}
	return ids
}

// registered takes the ids that the leader has found undone.
func (u *unsynced) registered(undone []uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.awaited = 0 // another leader's catalog may have gone another way
	if len(undone) == 0 {
		return
	}
	if u.losses++; u.undone == nil || len(u.undone) > maxUndone {
		u.undone = map[block.Ino]bool{}
	}
	slices.Sort(undone)
	u.changes = slices.DeleteFunc(u.changes, func(change acknowledged) bool {
		_, lost := slices.BinarySearch(undone, change.id)
		if lost {
			u.undone[change.file] = false
			for _, key := range change.keys {
				u.undone[key.Dir] = false // a Self key holds the file's own number there
			}
		}
		return lost
	})
}

func (u *unsynced) countLosses() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.losses
}

// tell reports whether a change to a file or directory has been undone, and whether it has been asked before.
func (u *unsynced) tell(file block.Ino) (undone, told bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if told, undone = u.undone[file]; undone {
		u.undone[file] = true
	}
	return undone, told
}
