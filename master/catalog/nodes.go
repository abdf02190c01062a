package catalog

import (
	"maps"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

const rootMode = syscall.S_IFDIR | 0o755

// nodeTable is what the catalog knows of the nodes, whether they are live or not.
type nodeTable struct {
	names    undoableMap[block.NodeID, string] // of those that have joined, and not been forgotten
	absences undoableMap[block.NodeID, uint64] // see Catalog.Absences
}

func newNodeTable(undo *undoLog) nodeTable {
	return nodeTable{newUndoableMap[block.NodeID, string](undo), newUndoableMap[block.NodeID, uint64](undo)}
}

func (t nodeTable) knows(node block.NodeID) bool {
	_, known := t.names.rows[node]
	return known
}

// Nodes returns the names of the nodes that have joined, and not been forgotten.
func (c *Catalog) Nodes() map[block.NodeID]string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.nodes.names.rows)
}

// Knows reports whether a node is one of Nodes.
func (c *Catalog) Knows(node block.NodeID) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.nodes.knows(node)
}

// Absences returns, for each node that has had a MarkAbsent, what Position.Changes
// was just after the latest.
func (c *Catalog) Absences() map[block.NodeID]uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.nodes.absences.rows)
}

// Start records that a node has started, and gives that run a number. The node makes
// its inos, version ids and transaction ids from the number. The first Start also
// names the cluster, and makes the root, which UID and GID own.
type Start struct {
	Cluster  block.ClusterID
	Node     block.NodeID
	Name     string
	UID, GID uint32
}

func (*Start) touches() []Key { return nil }

func (op *Start) apply(s *state, now int64, result *Result) error {
	next, err := s.history.withNewRun(op.Cluster, now)
	if err != nil {
		return err
	}
	if s.history.Runs == 0 {
		s.tree.put(&Entry{Dirent{Ino: block.Root}, Inode{Mode: rootMode, UID: op.UID, GID: op.GID, Atime: now, Mtime: now, Ctime: now}})
	}
	if before := s.history; s.undo.recording {
		s.undo.add(func() { s.history = before })
	}
	s.history, result.Run = next, next.Runs
	s.nodes.names.set(op.Node, op.Name)
	return nil
}

// Forget records that a node is not expected back.
type Forget struct{ Node block.NodeID }

func (*Forget) touches() []Key { return nil }

func (op *Forget) apply(s *state, _ int64, _ *Result) error {
	s.nodes.names.delete(op.Node)
	return nil
}

// MarkAbsent records that file locks are being granted while some nodes are away.
// Locks are not in the catalog, so without this a later leader would give those nodes
// back locks that others have had meanwhile.
type MarkAbsent struct{ Nodes []block.NodeID }

func (*MarkAbsent) touches() []Key { return nil }

func (op *MarkAbsent) apply(s *state, _ int64, _ *Result) error {
	for _, node := range op.Nodes {
		s.nodes.absences.set(node, s.history.Changes+1) // this transaction has not been counted yet
	}
	return nil
}
