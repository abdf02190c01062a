package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/reports"
	"github.com/blockfs/blockfs/master/sessions"
)

// inspector implements reports.Cluster. It takes mu for one block at a time, so a report on
// every block holds up no other call.
type inspector struct {
	*term
	sessions    *sessions.Table
	locations   *locations.Table
	replication *replication
}

// Count counts a block's copies on live nodes.
func (i *inspector) Count(e *catalog.Entry) (count reports.CopyCount) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for c := range i.locations.Of(e.Version.ID) {
		count.Add(c.Tiers, c.Role)
	}
	count.Wanted, count.DraftIsAway = i.replication.wantedLocked(e.Version), i.draftIsAwayLocked(e)
	return count
}

// Find names the live nodes with a copy of a block or, if it is lost, the away nodes that may have one.
func (i *inspector) Find(e *catalog.Entry) (found reports.Whereabouts) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for c := range i.locations.Of(e.Version.ID) {
		found.Copies = append(found.Copies, proto.CopySummary{Node: i.sessions.Get(c.Node).Node.Name, Tiers: c.Tiers, Role: c.Role})
	}
	if i.draftIsAwayLocked(e) {
		found.KeptBy = []string{i.catalog.Nodes()[e.SyncedDraft]}
	} else if len(found.Copies) == 0 && e.Version.Level.Disk() {
		found.KeptBy, found.MaybeKeptBy = i.awayHoldersLocked(e.Version.ID)
	}
	return found
}

// draftIsAwayLocked reports whether a file cannot be read because a node that has synced newer
// bytes of it is away.
func (i *inspector) draftIsAwayLocked(e *catalog.Entry) bool {
	return e.SyncedDraft != "" && i.sessions.Get(e.SyncedDraft) == nil && i.catalog.Knows(e.SyncedDraft)
}

// awayHoldersLocked names the away nodes that could bring a version back: those that are known
// to have it or, if there are none, those that nothing is known of.
func (i *inspector) awayHoldersLocked(id block.VersionID) (known, possible []string) {
	for node, name := range i.catalog.Nodes() {
		switch state := i.locations.WhileAway(node, id); {
		case i.sessions.Get(node) != nil:
		case state == locations.OnDisk:
			known = append(known, name)
		case state == locations.Unknown:
			possible = append(possible, name)
		}
	}
	if len(known) > 0 {
		return known, nil
	}
	return nil, possible
}
