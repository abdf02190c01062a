package locations

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// RemoveNode takes all of a node's copies out of every query, in constant time.
func (t *Table) RemoveNode(node block.NodeID) {
	inv := t.byNode[node]
	inv.departed = true
	t.departed = append(t.departed, inv)
	delete(t.byNode, node)
}

// Sweep frees up to limit of the copies of removed nodes, and returns their versions.
// It starts with the node that was removed last.
func (t *Table) Sweep(limit int) (lost []block.VersionID) {
	for _, inv := range slices.Backward(t.departed) {
		for id, c := range inv.copies {
			if len(lost) == limit {
				return lost
			}
			t.noteAway(inv.node, id, c.tiers)
			t.remove(inv, id)
			lost = append(lost, id)
		}
		t.departed = slices.Delete(t.departed, len(t.departed)-1, len(t.departed))
	}
	return lost
}

// NeedsSweep reports whether Sweep has anything to do.
func (t *Table) NeedsSweep() bool { return len(t.departed) > 0 }

func (t *Table) noteAway(node block.NodeID, id block.VersionID, tiers block.Tiers) {
	if t.away[node] == nil {
		t.away[node] = map[block.VersionID]struct{}{}
	}
	if tiers&block.Disk != 0 {
		t.away[node][id] = struct{}{}
	}
}

// AwayCopy is what is known about whether a node that is away has some version on disk.
type AwayCopy uint8

// The answers.
const (
	Unknown AwayCopy = iota // the node had no copies in this term
	Absent
	OnDisk
)

// WhileAway says whether a node had a version on disk when it was removed.
func (t *Table) WhileAway(node block.NodeID, id block.VersionID) AwayCopy {
	versions, known := t.away[node]
	if !known {
		return Unknown
	}
	if _, had := versions[id]; had {
		return OnDisk
	}
	return Absent
}

// ForgetAway frees what WhileAway knows of a node that is back, or is not expected back.
func (t *Table) ForgetAway(node block.NodeID) { delete(t.away, node) }
