package master

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// revertIfLost puts a file back to its fallback, if every node that may have had a
// version of it has restarted, and has no good copy. Some nodes have just said so,
// and may not have reported it yet. It needs m.mu, and gives it up meanwhile.
func (m *Master) revertIfLost(r *replacement, id block.VersionID, lacking []*session) {
	f, e := m.catalog.FallbackWith(r.fallback)
	if e == nil || e.Version.ID != id || r.version != id || !r.mayBeLost() || !m.areBack(f.Holders) {
		return
	}
	for s := range m.holders.of(id) {
		if !slices.Contains(lacking, s) {
			return
		}
	}
	if f.Entry.Version.Size > 0 && m.holders.count(r.fallback) == 0 {
		return // the fallback is away or lost too, so nothing would be gained yet
	}
	if m.apply(nil, &catalog.Op{Revert: &catalog.Revert{File: e.Ino, Version: id}}) == nil {
		m.log.Warn("a file's new version was lost before it reached a disk, so the file is back to the version before",
			"path", "/"+m.catalog.Path(e), "lost", id, "version", r.fallback)
		m.review(r.fallback, 0)
		m.reviewPins(r.fallback)
	}
}

// areBack reports whether some nodes have reported all their copies, from all their
// disks. One that has been forgotten may have passed its copies to any other.
func (m *Master) areBack(nodes []block.NodeID) bool {
	if slices.ContainsFunc(nodes, func(id block.NodeID) bool { return !m.catalog.Knows(id) }) {
		nodes = slices.Collect(maps.Keys(m.catalog.Nodes()))
	}
	return !slices.ContainsFunc(nodes, func(id block.NodeID) bool {
		s := m.sessions[id]
		return s == nil || s.doubted() || s.hung || s.load.DisksOutOfService > 0
	})
}
