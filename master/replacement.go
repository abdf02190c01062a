package master

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// A version that replaces another is published before it is on disk, and the catalog
// keeps the old one as the file's fallback. The leader then ends that state in one
// of two ways: it has the new version's replicas synced (replacement_sync.go), or it
// finds that a power cut has lost them all, and reverts the file.

const (
	// syncDelay is how long a replacement stays unsynced. A file that is replaced all
	// the time costs one sync in this time, and one that is soon removed costs none.
	syncDelay = time.Second
	// syncRetryDelay is the pause after a holder has failed to sync.
	syncRetryDelay = 10 * time.Second
)

// replacements is the leader's work on the files that have a fallback. Master.mu guards it.
type replacements struct {
	// byFallback is keyed by the fallback's version, which stays the same while a name
	// passes from one file to the next.
	byFallback map[block.VersionID]*replacement
	queues     map[*session][]*syncAttempt // has a key for each node that is being worked on
}

// replacement is a file that has a fallback.
type replacement struct {
	fallback block.VersionID
	version  block.VersionID // the file's current one
	// holders had that version when it took the name. They are not known if that was
	// before this term.
	holders []*session
	due     time.Time
	attempt *syncAttempt // under way, or nil
	// failedOn is a holder that failed the last attempt, which ended at failedAt.
	failedOn *session
	failedAt time.Time
}

// isFailing reports whether the next attempt is likely to fail too, so that nobody
// should wait for it.
func (r *replacement) isFailing() bool { return r.failedOn != nil && !r.failedOn.ended }

func (r *replacement) isDue(now time.Time) bool {
	return r.attempt == nil && now.After(r.due) && (!r.isFailing() || now.Sub(r.failedAt) > syncRetryDelay)
}

func newReplacements(c *catalog.Catalog) replacements {
	all := replacements{map[block.VersionID]*replacement{}, map[*session][]*syncAttempt{}}
	for _, f := range c.Fallbacks() {
		id := f.Entry.Version.ID
		all.byFallback[id] = &replacement{fallback: id, version: c.Get(catalog.Self(f.File)).Version.ID}
	}
	return all
}

// mayBeTorn reports whether any copy of the current version may have been through
// a power cut.
func (r *replacement) mayBeTorn() bool {
	return len(r.holders) == 0 || slices.ContainsFunc(r.holders, func(s *session) bool { return s.ended })
}

// mayBeLost reports whether they all may have. Damage to a copy on a node that has
// kept running is no reason to bring an old version back.
func (r *replacement) mayBeLost() bool {
	return !slices.ContainsFunc(r.holders, func(s *session) bool { return !s.ended })
}

// replacementOf returns the record of a file that has a fallback, or nil.
func (m *Master) replacementOf(e *catalog.Entry) *replacement {
	if e == nil {
		return nil
	}
	f, ok := m.catalog.FallbackOf(e.Ino)
	if !ok {
		return nil
	}
	id := f.Entry.Version.ID
	r := m.replacements.byFallback[id]
	if r == nil {
		r = &replacement{fallback: id, due: time.Now().Add(syncDelay)}
		m.replacements.byFallback[id] = r
	}
	return r
}

// noteReplacementAfter follows an operation that may have left a file with a fallback.
func (m *Master) noteReplacementAfter(caller *session, op *catalog.Op) {
	var e *catalog.Entry
	switch {
	case op.Settle != nil && op.Settle.Publish:
		e = m.catalog.Get(catalog.Self(op.Settle.Ino))
	case op.Rename != nil:
		e = m.catalog.Get(op.Rename.To)
	}
	r := m.replacementOf(e)
	if r == nil || r.version == e.Version.ID {
		return
	}
	r.version, r.holders, r.failedOn = e.Version.ID, slices.Collect(m.holders.of(e.Version.ID)), nil
	if op.Settle != nil && caller == nil { // its writer went away, perhaps with the power
		r.holders = nil
	}
}

// syncReplacements is the worker that takes the steps that are due.
func (m *Master) syncReplacements() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.hasTakenOver() {
		return
	}
	m.replacements.byFallback = shrunk(m.replacements.byFallback)
	now, scan := time.Now(), m.newScan()
	for _, r := range m.replacements.byFallback {
		if !scan.step() {
			return
		}
		if r.isDue(now) {
			m.advance(r, false)
		}
	}
}

// advance takes the next step for a replacement, unless one is under way. It needs
// m.mu, and may give it up meanwhile.
func (m *Master) advance(r *replacement, urgent bool) {
	if r.attempt != nil {
		return
	}
	f, e := m.catalog.FallbackWith(r.fallback)
	if e == nil || f.Entry.Version.ID != r.fallback {
		delete(m.replacements.byFallback, r.fallback)
		return
	}
	r.due = time.Now().Add(syncDelay)
	switch holders := m.replicaHolders(e.Version.ID); {
	case len(holders) > 0:
		m.startSync(r, e, holders)
	case e.Version.ID != 0:
		m.revertIfLost(r, e.Version.ID, nil)
	case urgent || len(m.claims[e.Ino]) == 0:
		// The file took the name before its first close, and has no bytes to sync.
		m.confirmSync(catalog.ConfirmSync{Unwritten: []block.Ino{e.Ino}})
	}
}
