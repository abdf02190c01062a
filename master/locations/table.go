// Package locations is the leader's table of which nodes have a copy of each version,
// and of what those nodes have been ordered to do with their copies.
//
// A node sends a full report of its copies after it registers, and only the changes
// from then on. A copy is expected if its writer has announced it, but its holder has
// not reported it yet. A holder is a live node with a copy, reported or expected.
//
// Invariants:
//   - A node's digest covers exactly the copies that it has reported since BeginReport.
//   - A node's copies stay listed during a full report.
//   - A node has orders only for copies that it has.
//   - After RemoveNode no query returns the node's copies, although Sweep frees them later.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package locations

import (
	"iter"
	"maps"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// Copy is a copy of some version on a live node.
type Copy struct {
	Node   block.NodeID
	Tiers  block.Tiers
	Role   block.Role
	Pinned bool
}

// IsDiskReplica reports whether the copy is a replica that survives a power cut.
func (c Copy) IsDiskReplica() bool { return c.Role == block.Replica && c.Tiers&block.Disk != 0 }

// Table holds the locations of one term. A method that takes a node needs one for which
// BeginReport has been called, and RemoveNode has not been called since.
type Table struct {
	holders  holders
	byNode   map[block.NodeID]*inventory
	departed []*inventory // of removed nodes, until Sweep has emptied them
	// away has, for each removed node, the versions that it had on disk.
	away map[block.NodeID]map[block.VersionID]struct{}
}

// inventory is the copies of one session of a node, and its orders.
type inventory struct {
	node     block.NodeID
	departed bool
	copies   map[block.VersionID]storedCopy

	report     uint32 // numbers the node's full reports, from 1
	unreported int    // how many copies have only been in earlier full reports
	digest     block.Digest
	expected   map[block.VersionID]time.Time // each with its deadline

	drops    map[block.VersionID]struct{}
	pins     map[block.VersionID]block.Pin
	setAside map[block.VersionID]struct{}
}

// storedCopy is kept small, since there is one for every copy in the cluster.
type storedCopy struct {
	report uint32 // inventory.report when the node last reported the copy; 0 if it is only expected
	tiers  block.Tiers
	role   block.Role
	pinned bool
}

func (inv *inventory) get(id block.VersionID) (Copy, bool) {
	c, ok := inv.copies[id]
	return Copy{inv.node, c.tiers, c.role, c.pinned}, ok
}

// New returns an empty table.
func New() *Table {
	return &Table{holders: newHolders(), byNode: map[block.NodeID]*inventory{}, away: map[block.NodeID]map[block.VersionID]struct{}{}}
}

// Of yields a version's copies.
func (t *Table) Of(id block.VersionID) iter.Seq[Copy] {
	return func(yield func(Copy) bool) {
		for inv := range t.holders.of(id) {
			if c, _ := inv.get(id); !yield(c) {
				return
			}
		}
	}
}

// Holders lists the nodes with a copy of a version.
func (t *Table) Holders(id block.VersionID) (nodes []block.NodeID) {
	for inv := range t.holders.of(id) {
		nodes = append(nodes, inv.node)
	}
	return nodes
}

// Count returns how many copies a version has.
func (t *Table) Count(id block.VersionID) (copies int) {
	for range t.holders.of(id) {
		copies++
	}
	return copies
}

// CountReplicas returns how many of a version's copies are replicas.
func (t *Table) CountReplicas(id block.VersionID) (replicas int) {
	for c := range t.Of(id) {
		if c.Role == block.Replica {
			replicas++
		}
	}
	return replicas
}

// Get returns a node's copy of a version.
func (t *Table) Get(node block.NodeID, id block.VersionID) (Copy, bool) {
	return t.byNode[node].get(id)
}

// Holds reports whether a node has a copy of a version.
func (t *Table) Holds(node block.NodeID, id block.VersionID) bool {
	_, held := t.Get(node, id)
	return held
}

// On yields the versions that a node has a copy of, or none if the node has been removed.
// The table may change during the loop.
func (t *Table) On(node block.NodeID) iter.Seq[block.VersionID] {
	return func(yield func(block.VersionID) bool) {
		if inv := t.byNode[node]; inv != nil {
			maps.Keys(inv.copies)(yield)
		}
	}
}

// CountOn returns how many copies a node has.
func (t *Table) CountOn(node block.NodeID) int { return len(t.byNode[node].copies) }
