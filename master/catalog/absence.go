package catalog

import (
	"maps"

	"github.com/blockfs/blockfs/internal/block"
)

// MarkAbsent records that file locks are being granted while some nodes are away.
// Locks are not in the catalog, so without this a later master would give those nodes
// back locks that others have had meanwhile.
type MarkAbsent struct{ Nodes []block.NodeID }

func (*MarkAbsent) touches() []Key { return nil }

func (op *MarkAbsent) apply(s *state, _ int64, _ *Result) error {
	if s.absences == nil {
		s.absences = map[block.NodeID]uint64{}
	}
	for _, node := range op.Nodes {
		s.absences[node] = s.changes + 1
	}
	return nil
}

// Absences gives, for each node, the Changes of the Mark just after its latest MarkAbsent.
func (c *Catalog) Absences() map[block.NodeID]uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.absences)
}
