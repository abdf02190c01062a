package catalog

import "github.com/blockfs/blockfs/internal/block"

// MarkClosed records the last close of a file on a node, where that close had nothing left
// to publish. It does nothing unless the file's Inode.OpenOn is that node.
type MarkClosed struct {
	File block.Ino
	Node block.NodeID
}

func (op *MarkClosed) touches() []Key { return []Key{Self(op.File)} }

func (op *MarkClosed) apply(s *state, now int64, _ *Result) error {
	e, err := s.tree.copyOf(op.File)
	if err == nil && e.OpenOn == op.Node {
		e.OpenOn, e.Ctime = "", now
		s.tree.put(e)
	}
	return err
}
