package catalog

import "github.com/blockfs/blockfs/internal/block"

// MarkDraft records that a node has synced a draft of a file or, with Clear, that
// it has none any more. Publishing new bytes clears the mark too.
type MarkDraft struct {
	File  block.Ino
	Node  block.NodeID
	Clear bool `msgpack:",omitempty"`
}

func (op *MarkDraft) touches() []Key { return []Key{Self(op.File)} }

func (op *MarkDraft) apply(s *state, _ int64, _ *Result) error {
	e, err := s.edit(op.File)
	switch {
	case err != nil:
		return err
	case !op.Clear:
		e.SyncedDraft = op.Node
	case e.SyncedDraft == op.Node:
		e.SyncedDraft = ""
	}
	s.put(e)
	return nil
}
