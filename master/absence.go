package master

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// absences carries from one term to the next what a lockHistory cannot: that a node
// was away while locks were granted. Such a node loses all of its locks if it comes
// back to a later term. Master.mu guards it.
type absences struct {
	earlier map[block.NodeID]uint64 // catalog.Absences as the term began
	// unrecorded has the nodes that are away, may have had locks, and are not yet marked
	// in the catalog. The number tells one absence of a node from its next.
	unrecorded map[block.NodeID]uint64
	count      uint64
}

func newAbsences(c *catalog.Catalog) absences {
	a := absences{earlier: c.Absences(), unrecorded: map[block.NodeID]uint64{}}
	for node := range c.Nodes() {
		a.begin(node)
	}
	return a
}

func (a *absences) begin(node block.NodeID) {
	a.count++
	a.unrecorded[node] = a.count
}

// end reports whether a node that registers missed grants of an earlier term. It did
// unless it has heard from a master since it was marked.
func (a *absences) end(node block.NodeID, known catalog.Mark) (missedGrants bool) {
	delete(a.unrecorded, node)
	return known.Changes < a.earlier[node]
}

// recordAbsences comes before a node is told that it has a lock. It needs m.mu, and
// gives it up meanwhile, though only for the first lock after a node has gone.
func (m *Master) recordAbsences() error {
	if len(m.absences.unrecorded) == 0 {
		return nil
	}
	away := maps.Clone(m.absences.unrecorded)
	if err := m.commit(catalog.NewTxn(0, catalog.Op{MarkAbsent: &catalog.MarkAbsent{Nodes: slices.Sorted(maps.Keys(away))}})).Err; err != nil {
		return err
	}
	if err := m.syncJournal(); err != nil {
		return err
	}
	maps.DeleteFunc(m.absences.unrecorded, func(node block.NodeID, absence uint64) bool { return away[node] == absence })
	return nil
}
