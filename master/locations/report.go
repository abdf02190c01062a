package locations

import (
	"iter"
	"maps"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// reportWithin is how long a holder has to report a copy that is expected.
const reportWithin = proto.DeadAfter

// BeginReport starts a node's full report, and adds the node if it is new.
func (t *Table) BeginReport(node block.NodeID) {
	inv := t.byNode[node]
	if inv == nil {
		inv = &inventory{
			node:     node,
			copies:   map[block.VersionID]storedCopy{},
			expected: map[block.VersionID]time.Time{},
			drops:    map[block.VersionID]struct{}{},
			pins:     map[block.VersionID]block.Pin{},
			setAside: map[block.VersionID]struct{}{},
		}
		t.byNode[node] = inv
	}
	inv.report++
	inv.digest, inv.unreported = 0, len(inv.copies)-len(inv.expected)
}

// Record stores a copy as its node reports it, and reports whether the table lacked it.
// It cancels the orders to drop or pin the copy, so the caller must decide those again.
func (t *Table) Record(node block.NodeID, c block.Copy) (added bool) {
	inv := t.byNode[node]
	if added = !inv.retract(c.Version); added {
		t.holders.add(c.Version, inv)
	}
	inv.copies[c.Version] = storedCopy{inv.report, c.Tiers, c.Role, c.Pinned}
	inv.digest.Toggle(c)
	return added
}

// Expect stores a copy that its writer has announced, unless the table has it already.
// It becomes stale if its holder does not report it in time.
func (t *Table) Expect(node block.NodeID, c block.Copy, now time.Time) {
	if inv := t.byNode[node]; c.Tiers != 0 && !t.Holds(node, c.Version) {
		t.holders.add(c.Version, inv)
		inv.copies[c.Version] = storedCopy{0, c.Tiers, c.Role, c.Pinned}
		inv.expected[c.Version] = now.Add(reportWithin)
	}
}

// Remove removes a node's copy of a version, and reports whether there was one.
func (t *Table) Remove(node block.NodeID, id block.VersionID) bool {
	return t.remove(t.byNode[node], id)
}

func (t *Table) remove(inv *inventory, id block.VersionID) bool {
	if !inv.retract(id) {
		return false
	}
	delete(inv.copies, id)
	delete(inv.setAside, id)
	t.holders.remove(id, inv)
	return true
}

// retract takes a copy out of the digest and the counts, before it is replaced or
// removed. It reports whether there is such a copy.
func (inv *inventory) retract(id block.VersionID) bool {
	c, held := inv.copies[id]
	switch {
	case !held:
		return false
	case c.report == 0:
		delete(inv.expected, id)
	case c.report == inv.report:
		inv.digest.Toggle(block.Copy{Version: id, Tiers: c.tiers, Role: c.role, Pinned: c.pinned})
	default:
		inv.unreported--
	}
	delete(inv.drops, id)
	delete(inv.pins, id)
	return true
}

// Digest returns the digest of the copies that a node has reported.
func (t *Table) Digest(node block.NodeID) block.Digest { return t.byNode[node].digest }

// Expected is On for only the copies that are expected.
func (t *Table) Expected(node block.NodeID) iter.Seq[block.VersionID] {
	return func(yield func(block.VersionID) bool) {
		if inv := t.byNode[node]; inv != nil {
			maps.Keys(inv.expected)(yield)
		}
	}
}

// MaybeStale is On if a full report has left some copies out, and otherwise Expected.
// So it yields every version for which IsStale is true, and usually few others.
func (t *Table) MaybeStale(node block.NodeID) iter.Seq[block.VersionID] {
	return func(yield func(block.VersionID) bool) {
		if inv := t.byNode[node]; inv != nil && inv.unreported > 0 {
			t.On(node)(yield)
		} else {
			t.Expected(node)(yield)
		}
	}
}

// IsStale reports whether a node that has come to the end of a report should have
// mentioned a copy: the copy is expected and overdue, or the full report left it out.
func (t *Table) IsStale(node block.NodeID, id block.VersionID, now time.Time) bool {
	inv := t.byNode[node]
	if deadline, expected := inv.expected[id]; expected {
		return now.After(deadline)
	}
	c, held := inv.copies[id]
	return held && c.report != inv.report
}
