package master

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// awayCopies is the versions that each away node had on disk when its session ended. It
// knows nothing of a node that went before this term. It is guarded by Master.mu.
type awayCopies struct {
	byNode map[block.NodeID]map[block.VersionID]struct{}
}

// note takes in one holding of an ended session.
func (a *awayCopies) note(node block.NodeID, id block.VersionID, tiers block.Tiers) {
	if a.byNode == nil {
		a.byNode = map[block.NodeID]map[block.VersionID]struct{}{}
	}
	if a.byNode[node] == nil {
		a.byNode[node] = map[block.VersionID]struct{}{}
	}
	if tiers&block.Disk != 0 {
		a.byNode[node][id] = struct{}{}
	}
}

// forget is for a node that is back, or is not expected back.
func (a *awayCopies) forget(node block.NodeID) { delete(a.byNode, node) }

// awayHolders names the nodes that could bring back a version with no live holder: those
// that are known to have it or, with none, those that nothing is known of. It needs m.mu.
func (m *Master) awayHolders(v block.Version) (known, possible []string) {
	if !v.Level.Disk() {
		return nil, nil
	}
	for id, name := range m.catalog.Nodes() {
		versions, noted := m.awayCopies.byNode[id]
		switch _, has := versions[v.ID]; {
		case m.sessions[id] != nil:
		case has:
			known = append(known, name)
		case !noted:
			possible = append(possible, name)
		}
	}
	if len(known) > 0 {
		return firstNames(known), nil
	}
	return nil, firstNames(possible)
}

func firstNames(names []string) []string {
	slices.Sort(names)
	return names[:min(len(names), maxCopiesShown)]
}
