// Package deferred owns a node's reservations, and the creates that it has made under them
// and not yet sent to the leader.
//
// The table makes no calls and reads no clock. Its owner sends each create at its file's
// close, or as soon as any call or recall needs the leader to know of it.
//
// Invariants:
//   - A create is deferred only under a reservation that the leader has not recalled.
//   - A reservation is given up only when no deferred create is under it.
//   - No create is deferred with a version id below one that Report has returned.
//
// Table.mu is the only lock. The functions that are passed in run under it, and must not block.
package deferred

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// maxCreates bounds the deferred creates. Each is sent within moments, so there are about
// as many as there are writing threads, and a list is the quickest way to search them.
const maxCreates = 256

// Table is safe for concurrent use.
type Table struct {
	count atomic.Int32 // len(creates), so that most calls need no lock

	mu         sync.Mutex
	held       reservations
	creates    []*Create
	changing   []catalog.Key // by calls that are under way
	unsentFrom block.VersionID
}

// Create is a deferred create. Table.mu guards it.
type Create struct {
	file    block.Ino
	name    catalog.Key
	claim   uint64
	version block.VersionID
	entry   *catalog.Entry
	// lapsed is set once the leader may have had the create, or may have forgotten its
	// reservation and version. The entry cannot change from then on.
	lapsed  bool
	sending chan struct{} // closed when the call that is under way ends; nil if there is none
	done    bool
	failure error // once done
}

// New returns an empty table.
func New() *Table { return &Table{held: newReservations()} }

// Add defers the create of a claimed entry, if the node has a reservation on its name and is not
// changing that name. It calls admit last, which can refuse. It returns nil if it defers nothing.
func (t *Table) Add(claim proto.Claim, e *catalog.Entry, now time.Time, admit func() bool) *Create {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &Create{file: e.Ino, name: e.Key(), claim: claim.ID, version: claim.Version, entry: e}
	if len(t.creates) == maxCreates || c.version < t.unsentFrom || c.isAt(t.changing) || t.find(c.name) != nil ||
		!t.held.use(c.name, now) || !admit() {
		return nil
	}
	t.creates = append(t.creates, c)
	t.count.Add(1)
	return c
}

// Amend replaces the entry of a file whose create has not been sent. The function returns the
// new entry, or nil to refuse. Amend reports whether it replaced it.
func (t *Table) Amend(file block.Ino, amend func(*catalog.Entry) *catalog.Entry) bool {
	if t.count.Load() == 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.find(catalog.Self(file))
	if c == nil || c.sending != nil || c.lapsed {
		return false
	}
	amended := amend(c.entry)
	if amended != nil {
		c.entry = amended
	}
	return amended != nil
}

// Names reports whether a key leads to a file: by its number, its name or its whole directory.
func Names(key catalog.Key, file block.Ino, name catalog.Key) bool {
	return key == catalog.Self(file) || proto.Overlap(key, name)
}

func (c *Create) isAt(keys []catalog.Key) bool {
	return slices.ContainsFunc(keys, func(key catalog.Key) bool { return Names(key, c.file, c.name) })
}

func (t *Table) find(key catalog.Key) *Create {
	for _, c := range t.creates {
		if Names(key, c.file, c.name) {
			return c
		}
	}
	return nil
}

// At returns the creates that any of some keys lead to.
func (t *Table) At(keys ...catalog.Key) []*Create {
	return t.matching(func(c *Create) bool { return c.isAt(keys) })
}

// All returns every create.
func (t *Table) All() []*Create { return t.matching(func(*Create) bool { return true }) }

func (t *Table) matching(match func(*Create) bool) (found []*Create) {
	if t.count.Load() == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.creates {
		if match(c) {
			found = append(found, c)
		}
	}
	return found
}

// BeginChange keeps creates from being deferred under some names, until EndChange.
func (t *Table) BeginChange(keys []catalog.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changing = append(t.changing, keys...)
}

// EndChange undoes one BeginChange.
func (t *Table) EndChange(keys []catalog.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range keys {
		i := slices.Index(t.changing, key)
		t.changing = slices.Delete(t.changing, i, i+1)
	}
}

// Turn is the answer to BeginSend. With neither Entry nor Wait, the create is done.
type Turn struct {
	Entry   *catalog.Entry // the caller must send this, and then call EndSend or Retain
	Claim   uint64
	Lapsed  bool            // the leader may have had the create, or have collected its version
	Wait    <-chan struct{} // another is sending it: ask again once this is closed
	Failure error           // of a create that is done
}

// BeginSend gives one caller at a time the right to send a create.
func (t *Table) BeginSend(c *Create) Turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case c.done:
		return Turn{Failure: c.failure}
	case c.sending != nil:
		return Turn{Wait: c.sending}
	}
	c.sending = make(chan struct{})
	return Turn{Entry: c.entry, Claim: c.claim, Lapsed: c.lapsed}
}

// BeginAttempt comes before each call that carries a create, and reports whether the copies of its
// version may have been collected. They may after any earlier call, since one that fails ends its claim.
func (t *Table) BeginAttempt(c *Create) (lapsed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lapsed, c.lapsed = c.lapsed, true
	return lapsed
}

// EndSend records that the leader has made a file or, with a failure, never will.
func (t *Table) EndSend(c *Create, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.done, c.failure = true, failure
	t.creates = slices.DeleteFunc(t.creates, func(other *Create) bool { return other == c })
	t.count.Add(-1)
	close(c.sending)
}

// Retain records that a create must be sent again.
func (t *Table) Retain(c *Create) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(c.sending)
	c.sending, c.lapsed = nil, true
}
