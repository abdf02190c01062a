package master

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/replacements"
	"github.com/blockfs/blockfs/master/sessions"
)

// reverter puts a file back to its fallback after a power cut has lost its new version.
type reverter struct {
	*term
	sessions    *sessions.Table
	locations   *locations.Table
	changer     *changer
	replication *replication
	pinner      *pinner
}

// revertIfLost reverts a file if every node that may have had a version of it has restarted,
// and has no good copy. The lacking nodes have just said so, and may not have reported it yet.
func (v *reverter) revertIfLost(r *replacements.Replacement, id block.VersionID, lacking []*sessions.Session) {
	e, lost := v.isLost(r, id, lacking)
	if !lost || v.changer.apply(catalog.Op{Revert: &catalog.Revert{File: e.Ino, Version: id}}) != nil {
		return
	}
	v.log.Warn("a file's new version was lost before it reached a disk, so the file is back to the version before",
		"path", "/"+v.catalog.Path(e), "lost", id, "version", r.Fallback)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.replication.reviewLocked(r.Fallback, 0)
	v.pinner.reviewLocked(r.Fallback)
}

// isLost reports whether a version is lost and its file should be reverted, and returns that file.
func (v *reverter) isLost(r *replacements.Replacement, id block.VersionID, lacking []*sessions.Session) (*catalog.Entry, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f, e := v.catalog.FallbackWith(r.Fallback)
	if e == nil || e.Version.ID != id || r.Version() != id || !r.MayBeLost() || !v.areBackLocked(f.Holders) {
		return nil, false
	}
	for c := range v.locations.Of(id) {
		if !slices.Contains(lacking, v.sessions.Get(c.Node)) {
			return nil, false
		}
	}
	// If the fallback is away or lost too, nothing would be gained yet.
	return e, f.Entry.Version.Size == 0 || v.locations.Count(r.Fallback) > 0
}

// areBackLocked reports whether some nodes have reported all their copies, from all their
// disks. A node that has been forgotten may have passed its copies to any other.
func (v *reverter) areBackLocked(nodes []block.NodeID) bool {
	if slices.ContainsFunc(nodes, func(id block.NodeID) bool { return !v.catalog.Knows(id) }) {
		nodes = slices.Collect(maps.Keys(v.catalog.Nodes()))
	}
	return !slices.ContainsFunc(nodes, func(id block.NodeID) bool {
		s := v.sessions.Get(id)
		return s == nil || s.Unreliable() || s.DiskHung || s.Load.DisksOutOfService > 0
	})
}
