// Package drains is the leader's table of the nodes that are being emptied.
//
// A node that is being drained takes no new replicas or drafts, and its replicas do not
// count, so repair makes them again elsewhere. A version depends on the node while it
// would be short of replicas without the node's copy. A drain lasts only as long as
// the command that wants it keeps asking.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package drains

import (
	"iter"
	"maps"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// renewWithin is how long a drain goes on after its caller last asked.
const renewWithin = 3 * time.Second

// Table holds the drains of one term.
type Table struct {
	byNode  map[block.NodeID]*Drain
	changes uint64
}

// Drain is the progress of one node's drain.
type Drain struct {
	// Surveyed identifies the cluster's membership when the last complete look at all the
	// node's copies began. The members decide how many replicas a version should have.
	Surveyed uint64
	// Checking is closed when the check of the drain that is under way ends. It is nil
	// if there is none.
	Checking chan struct{}
	// Failure says why some version that depends on the node cannot be moved.
	Failure error
	// Done means that no version depends on the node, and that none may from now on.
	Done bool

	until      time.Time
	dependents map[block.VersionID]struct{}
}

// New returns an empty table.
func New() *Table { return &Table{byNode: map[block.NodeID]*Drain{}} }

// Renew starts a node's drain, or keeps it going.
func (t *Table) Renew(node block.NodeID, now time.Time) *Drain {
	d := t.byNode[node]
	if d == nil {
		d = &Drain{dependents: map[block.VersionID]struct{}{}}
		t.byNode[node] = d
		t.changes++
	}
	d.until = now.Add(renewWithin)
	return d
}

// End ends a node's drain, and reports whether it had one.
func (t *Table) End(node block.NodeID) bool {
	if !t.Draining(node) {
		return false
	}
	delete(t.byNode, node)
	t.changes++
	return true
}

// Abandoned lists the nodes whose drains have not been renewed in time.
func (t *Table) Abandoned(now time.Time) (nodes []block.NodeID) {
	for node, d := range t.byNode {
		if now.After(d.until) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Get returns a node's drain, or nil.
func (t *Table) Get(node block.NodeID) *Drain { return t.byNode[node] }

// Draining reports whether a node is being drained.
func (t *Table) Draining(node block.NodeID) bool { return t.byNode[node] != nil }

// Drained reports whether a node's drain is Done.
func (t *Table) Drained(node block.NodeID) bool { return t.Draining(node) && t.byNode[node].Done }

// Len returns the number of drains.
func (t *Table) Len() int { return len(t.byNode) }

// Changes counts the drains that have started and those that have ended.
func (t *Table) Changes() uint64 { return t.changes }

// AddDependent has the drain wait for a version.
func (d *Drain) AddDependent(id block.VersionID) { d.dependents[id] = struct{}{} }

// RemoveDependent undoes AddDependent.
func (d *Drain) RemoveDependent(id block.VersionID) { delete(d.dependents, id) }

// Dependents yields the versions that the drain waits for. They may change during the loop.
func (d *Drain) Dependents() iter.Seq[block.VersionID] { return maps.Keys(d.dependents) }

// CountDependents returns how many versions the drain waits for.
func (d *Drain) CountDependents() int { return len(d.dependents) }
