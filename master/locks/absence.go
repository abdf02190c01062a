package locks

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// Absent is some nodes that are away, may have had locks, and are not yet marked in
// the catalog. Each has a number that tells this absence from its next.
type Absent map[block.NodeID]uint64

// Nodes lists the nodes, in order.
func (a Absent) Nodes() []block.NodeID { return slices.Sorted(maps.Keys(a)) }

// absences carries one fact from a term to the next, where the history cannot: that a
// node was away while locks were granted. Such a node loses all of its locks if it
// comes back in a later term.
type absences struct {
	earlier    map[block.NodeID]uint64 // catalog.Absences when the term began
	unrecorded Absent
	count      uint64
}

// newAbsences counts every node as away, since none has registered when a term begins.
func newAbsences(nodes []block.NodeID, earlier map[block.NodeID]uint64) absences {
	a := absences{earlier: earlier, unrecorded: Absent{}}
	for _, node := range nodes {
		a.begin(node)
	}
	return a
}

func (a *absences) begin(node block.NodeID) {
	a.count++
	a.unrecorded[node] = a.count
}

// end reports whether a node that registers has missed grants of an earlier term. A node
// that is marked has, unless it has heard from a leader since it was marked.
func (a *absences) end(node block.NodeID, known catalog.Position) (missedGrants bool) {
	delete(a.unrecorded, node)
	return known.Changes < a.earlier[node]
}

// forgetEarlier is for a node that knows what its absence in an earlier term has cost it.
func (a *absences) forgetEarlier(node block.NodeID) { delete(a.earlier, node) }

// toRecord is empty except at the first grant after a node has gone.
func (a *absences) toRecord() Absent {
	if len(a.unrecorded) == 0 {
		return nil
	}
	return maps.Clone(a.unrecorded)
}

// Recorded says that some absences that Set returned are now in the catalog, and synced.
func (t *Table) Recorded(absent Absent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.absences.unrecorded, func(node block.NodeID, absence uint64) bool { return absent[node] == absence })
}
