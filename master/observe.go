package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// observe returns an operation as it is to be logged. One that puts a version at a
// name gets what the catalog needs to know of the nodes. It needs m.mu.
func (m *Master) observe(op *catalog.Op) *catalog.Op {
	switch {
	case op.Settle != nil && op.Settle.Publish:
		op = new(*op)
		op.Settle = new(*op.Settle)
		op.Settle.Observed = m.observeSettle(op.Settle)
	case op.Rename != nil:
		op = new(*op)
		op.Rename = new(*op.Rename)
		op.Rename.Observed = m.observeRename(op.Rename)
	}
	return op
}

func (m *Master) observeSettle(op *catalog.Settle) *catalog.Observed {
	e := m.catalog.Get(catalog.Self(op.Ino))
	if e == nil || e.Pending == nil {
		return &catalog.Observed{}
	}
	seen := &catalog.Observed{Rewritten: m.rewrittenPartner(e.Key())}
	if _, hasFallback := m.catalog.FallbackOf(e.Ino); hasFallback || e.OnDisk() {
		seen.Holders, seen.Syncing = m.possibleHolders(e.Pending.Version), m.versionBeingSynced(e)
	}
	return seen
}

func (m *Master) observeRename(op *catalog.Rename) *catalog.Observed {
	seen := &catalog.Observed{Rewritten: m.rewrittenPartner(op.To)}
	if moved, old := m.catalog.Get(op.From), m.catalog.Get(op.To); moved != nil && old != nil {
		seen.Holders, seen.Syncing = m.possibleHolders(moved.Version), m.versionBeingSynced(old)
	}
	return seen
}

// possibleHolders lists a version's holders and, if it is short of replicas, the
// nodes that have not said what they have.
func (m *Master) possibleHolders(v block.Version) []block.NodeID {
	nodes := m.holderIDs(v.ID)
	if v.ID == 0 || m.replicasOf(v.ID) >= v.Level.Copies() {
		return nodes
	}
	for id := range m.catalog.Nodes() {
		if s := m.sessions[id]; s == nil || s.reporting && !s.holds(v.ID) {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

// rewrittenPartner returns the Origin of the other file of a map output, if a writer
// has that open to replace it, or else 0. A claim with a base may only be changing
// the file's level.
func (m *Master) rewrittenPartner(at catalog.Key) block.VersionID {
	_, name, ok := block.OutputOf(at.Name)
	if !ok {
		return 0
	}
	if partner := m.catalog.Get(catalog.Key{Dir: at.Dir, Name: name}); partner != nil {
		for _, c := range m.claims[partner.Ino] {
			if c.Base == nil && c.Version != partner.Version.ID {
				return partner.Origin
			}
		}
	}
	return 0
}
