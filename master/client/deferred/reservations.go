package deferred

import (
	"context"
	"maps"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// idleAfter is how long an unused reservation is kept. If the node dies meanwhile, a
	// lookup of any absent name under it waits for the node's lease to run out.
	idleAfter = 100 * time.Millisecond
	// writingFor is how long after a create the node asks to reserve that directory's names.
	writingFor = time.Second
	// maxWriting bounds the directories of which that is remembered.
	maxWriting = 1024
)

// reservations is what the leader has granted in one epoch. Table.mu guards it.
type reservations struct {
	byKey map[catalog.Key]*reservation
	// floor is the latest grant that has been recalled or released. A grant can arrive after
	// either, so none up to this one is used.
	floor   uint64
	writing map[block.Ino]time.Time // the latest create in each directory
}

type reservation struct {
	grant  uint64
	usable bool
	used   time.Time
}

func newReservations() reservations {
	return reservations{byKey: map[catalog.Key]*reservation{}, writing: map[block.Ino]time.Time{}}
}

// covering returns a usable reservation on a name, or nil.
func (r *reservations) covering(name catalog.Key) *reservation {
	for _, key := range [...]catalog.Key{catalog.Everything(name.Dir), name} {
		if held := r.byKey[key]; held != nil && held.usable {
			return held
		}
	}
	return nil
}

// use reports whether a name is reserved. A reservation on one name serves once.
func (r *reservations) use(name catalog.Key, now time.Time) bool {
	held := r.covering(name)
	if held != nil {
		held.used, held.usable = now, held != r.byKey[name]
	}
	return held != nil
}

// NoteCreate records that the node is creating a file, and reports whether its name is reserved.
func (t *Table) NoteCreate(name catalog.Key, now time.Time) (reserved bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.held.writing[name.Dir]; known || len(t.held.writing) < maxWriting {
		t.held.writing[name.Dir] = now
	}
	return t.held.covering(name) != nil
}

// Wants reports whether a lookup of a name should ask to reserve it, since a create may follow.
func (t *Table) Wants(name catalog.Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, writing := t.held.writing[name.Dir]
	return writing && !name.IsSelf() && t.held.covering(name) == nil
}

// Grant records a reservation, unless the epoch in which it was granted has ended. The next
// epoch begins with Reset, which comes after that context ends.
func (t *Table) Grant(epoch context.Context, r proto.Reservation, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if held := t.held.byKey[r.Key]; epoch.Err() == nil && (held == nil || held.grant < r.Grant) {
		t.held.byKey[r.Key] = &reservation{grant: r.Grant, usable: r.Grant > t.held.floor, used: now}
	}
}

// Recall stops the use of some reservations, which were granted in an epoch.
func (t *Table) Recall(epoch context.Context, recalled []proto.Reservation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if epoch.Err() != nil {
		return
	}
	for _, r := range recalled {
		t.held.floor = max(t.held.floor, r.Grant)
		if held := t.held.byKey[r.Key]; held != nil {
			held.usable = false
		}
	}
}

// RecallAll stops the use of every reservation that has been granted so far.
func (t *Table) RecallAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, held := range t.held.byKey {
		held.usable = false
	}
}

// Reset forgets the last epoch's reservations. It returns the names of the deferred creates,
// which the node's registration asks the leader to reserve again.
func (t *Table) Reset() (names []catalog.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = newReservations()
	for _, c := range t.creates {
		c.lapsed, t.held.byKey[c.name] = true, &reservation{}
		names = append(names, c.name)
	}
	return names
}

// Report gives up the reservations that are no longer in use, for a heartbeat to tell the
// leader. The node has made no version id from next on.
func (t *Table) Report(next block.VersionID, now time.Time) (report proto.ReservationReport) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsentFrom, report.UnsentFrom = next, next
	for _, c := range t.creates {
		report.UnsentFrom = min(report.UnsentFrom, c.version)
	}
	for key, held := range t.held.byKey {
		if (!held.usable || now.Sub(held.used) >= idleAfter) && t.find(key) == nil {
			report.Released = append(report.Released, proto.Reservation{Key: key, Grant: held.grant})
			t.held.floor = max(t.held.floor, held.grant)
			delete(t.held.byKey, key)
		}
	}
	maps.DeleteFunc(t.held.writing, func(_ block.Ino, last time.Time) bool { return now.Sub(last) >= writingFor })
	return report
}
