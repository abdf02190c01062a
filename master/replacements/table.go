// Package replacements is the leader's table of the files whose new version may not be
// on disk yet.
//
// A version that replaces another is published before it is synced, and the catalog
// keeps the old one as the file's fallback. The leader ends that state in one of two
// ways. It has the new version's replicas synced, and drops the fallback. Or it finds
// that a power cut has lost them all, and reverts the file to the fallback.
//
// The catalog says which files have a fallback. This table adds what only the leader
// knows: who had the new version, when to sync it, and how the last attempt went.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package replacements

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/sessions"
)

const (
	// syncDelay is how long a replacement stays unsynced. A file that is replaced all
	// the time costs one sync in this time, and one that is soon removed costs none.
	syncDelay = time.Second
	// retryDelay is the pause after a holder has failed to sync.
	retryDelay = 10 * time.Second
)

// Table holds the replacements of one term. It is keyed by the fallback's version,
// which stays the same while a name passes from one file to the next.
type Table struct {
	byFallback map[block.VersionID]*Replacement
}

// Replacement is a file that has a fallback.
type Replacement struct {
	Fallback block.VersionID

	version block.VersionID // the file's current version
	// holders had that version when it was published. It is empty if they are not known.
	holders []*sessions.Session
	due     time.Time
	attempt *Attempt // under way, or nil

	failedOn *sessions.Session // a holder on which the last attempt failed, or nil
	failedAt time.Time
}

// New returns an empty table.
func New() *Table { return &Table{byFallback: map[block.VersionID]*Replacement{}} }

// Inherit adds a replacement from an earlier term. It is due at once, and its holders
// are not known.
func (t *Table) Inherit(fallback, current block.VersionID) {
	t.byFallback[fallback] = &Replacement{Fallback: fallback, version: current}
}

// Ensure returns the replacement with a fallback, which it adds if there is none.
func (t *Table) Ensure(fallback block.VersionID, now time.Time) *Replacement {
	r := t.byFallback[fallback]
	if r == nil {
		r = &Replacement{Fallback: fallback, due: now.Add(syncDelay)}
		t.byFallback[fallback] = r
	}
	return r
}

// Remove removes a replacement whose fallback the catalog no longer has.
func (t *Table) Remove(r *Replacement) { delete(t.byFallback, r.Fallback) }

// All yields the replacements, in no order. The table may change during the loop.
func (t *Table) All() iter.Seq[*Replacement] {
	return func(yield func(*Replacement) bool) {
		if len(t.byFallback) == 0 { // a map never shrinks, and a loop over it costs as much as when it was largest
			t.byFallback = map[block.VersionID]*Replacement{}
		}
		maps.Values(t.byFallback)(yield)
	}
}

// Version returns the file's current version, as far as the table has been told.
func (r *Replacement) Version() block.VersionID { return r.version }

// SetVersion records the file's new version and the nodes that have it. With no
// holders, every copy counts as one that may have been through a power cut.
func (r *Replacement) SetVersion(id block.VersionID, holders []*sessions.Session) {
	r.version, r.holders, r.failedOn = id, holders, nil
}

// TakeVersionOf copies what another record of the same file knows of its current version.
func (r *Replacement) TakeVersionOf(other *Replacement) {
	r.version, r.holders = other.version, other.holders
}

// MayBeTorn reports whether any copy of the current version may have been through a
// power cut.
func (r *Replacement) MayBeTorn() bool {
	return len(r.holders) == 0 || slices.ContainsFunc(r.holders, (*sessions.Session).Ended)
}

// MayBeLost reports whether all the copies may have been through a power cut. Damage to
// a copy on a node that has kept running is no reason to bring an old version back.
func (r *Replacement) MayBeLost() bool {
	return !slices.ContainsFunc(r.holders, func(s *sessions.Session) bool { return !s.Ended() })
}

// IsFailing reports whether the next attempt is likely to fail as the last did, so that
// nobody should wait for it.
func (r *Replacement) IsFailing() bool { return r.failedOn != nil && !r.failedOn.Ended() }

// IsDue reports whether it is time for the next step.
func (r *Replacement) IsDue(now time.Time) bool {
	return r.attempt == nil && now.After(r.due) && (!r.IsFailing() || now.Sub(r.failedAt) > retryDelay)
}

// Postpone sets the time of the step after the one that is being taken now.
func (r *Replacement) Postpone(now time.Time) { r.due = now.Add(syncDelay) }
