package reservations

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// unsentVersions has each node's latest proto.ReservationReport.UnsentFrom. A version id
// starts with the run that made it.
type unsentVersions struct {
	runOf map[block.NodeID]uint64
	from  map[uint64]block.VersionID // by run
}

func newUnsentVersions() unsentVersions {
	return unsentVersions{runOf: map[block.NodeID]uint64{}, from: map[uint64]block.VersionID{}}
}

func runOf(id block.VersionID) uint64 { return uint64(id) >> catalog.RunShift }

// Report takes in a node's heartbeat.
func (t *Table) Report(node block.NodeID, report proto.ReservationReport) {
	run := runOf(report.UnsentFrom)
	t.unsent.runOf[node], t.unsent.from[run] = run, report.UnsentFrom
	for _, released := range report.Released {
		t.Release(node, released)
	}
}

// MayBeUnsent reports whether a version may be that of a create which a live node has deferred.
func (t *Table) MayBeUnsent(id block.VersionID) bool {
	from, live := t.unsent.from[runOf(id)]
	return live && id >= from
}

// RemoveNode follows the end of a node's session.
func (t *Table) RemoveNode(node block.NodeID) {
	t.ReleaseAll(node)
	delete(t.unsent.from, t.unsent.runOf[node])
	delete(t.unsent.runOf, node)
}
