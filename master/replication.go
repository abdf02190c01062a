package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/sessions"
)

// replication compares the replicas that a version has with those that its level asks for.
// It records each difference as a need, which repairer then works on.
type replication struct {
	*term
	sessions  *sessions.Table
	locations *locations.Table
	drains    *drains.Table
	needs     *repair.Table
	collector *collector
}

// reviewLocked follows every change to a version's copies, and brings its need and the
// drains up to date. A new need falls due after a delay.
func (r *replication) reviewLocked(id block.VersionID, delay time.Duration) {
	if r.drains.Len() > 0 {
		for c := range r.locations.Of(id) {
			if d := r.drains.Get(c.Node); d != nil && r.dependsOnLocked(c.Node, id) {
				d.AddDependent(id)
			}
		}
	}
	switch n := r.needs.Get(id); {
	case !r.tookOver.reached() || n != nil && n.Assigned(): // the end of the takeover or the task brings another review
	case r.unbalancedLocked(id) == nil:
		r.needs.Remove(id)
	default:
		r.needs.Add(id, time.Now(), delay)
	}
}

// unbalancedLocked returns a version's file if the version should gain or lose a replica, and
// has a copy to work from. Otherwise it returns nil.
func (r *replication) unbalancedLocked(id block.VersionID) *catalog.Entry {
	if r.locations.Count(id) == 0 {
		return nil
	}
	if e := published(r.catalog, id); e != nil && len(r.replicasLocked(id)) != r.wantedLocked(e.Version) {
		return e
	}
	return nil
}

// wantedLocked is how many replicas a version should have: what its level asks, but at most
// one on each node that is not being drained.
func (r *replication) wantedLocked(v block.Version) int {
	return min(v.Level.Replicas(), r.sessions.Len()-r.drains.Len())
}

// replicasLocked lists the nodes whose replicas of a version count: all but those that are
// being drained.
func (r *replication) replicasLocked(id block.VersionID) (nodes []block.NodeID) {
	for c := range r.locations.Of(id) {
		if c.Role == block.Replica && !r.drains.Draining(c.Node) {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}

// dependsOnLocked reports whether a version would be short of replicas without the copy on a
// node that is being drained.
func (r *replication) dependsOnLocked(node block.NodeID, id block.VersionID) bool {
	c, held := r.locations.Get(node, id)
	if !held || r.collector.isGarbageLocked(id) {
		return false
	}
	switch e := published(r.catalog, id); {
	case e == nil: // it is claimed, pending or a fallback, so it may yet be published
		return true
	case c.Role == block.Cached:
		return len(r.replicasLocked(id)) == 0
	default:
		return len(r.replicasLocked(id)) < max(r.wantedLocked(e.Version), 1)
	}
}

// nodeReportedLocked follows a node's full report. That node may take replicas that had
// nowhere to go. And if every node has now reported, no restart can bring back what is still
// missing, so repair need not wait for one.
func (r *replication) nodeReportedLocked() {
	r.needs.Survey(0)
	for id := range r.catalog.Nodes() {
		if s := r.sessions.Get(id); s == nil || s.Reporting() {
			return
		}
	}
	r.needs.EndGrace(time.Now())
}

// endDrainLocked ends a node's drain, if it has one. Its replicas then count again, or are
// gone, so every version is reviewed.
func (r *replication) endDrainLocked(node block.NodeID) {
	if r.drains.End(node) {
		r.needs.Survey(0)
	}
}
