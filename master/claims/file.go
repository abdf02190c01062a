package claims

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// OnFile returns a file's claims, oldest first. The slice is valid until the table changes.
func (t *Table) OnFile(file block.Ino) []*Claim { return t.byFile[file] }

// Claimed reports whether a file has any claim.
func (t *Table) Claimed(file block.Ino) bool { return len(t.byFile[file]) > 0 }

// Writers lists a file's claims that are not idle.
func (t *Table) Writers(file block.Ino) (writers []*Claim) {
	for _, c := range t.byFile[file] {
		if !c.Idle {
			writers = append(writers, c)
		}
	}
	return writers
}

// ClaimedBy reports whether a node has any claim on a file.
func (t *Table) ClaimedBy(file block.Ino, node block.NodeID) bool {
	return slices.ContainsFunc(t.byFile[file], func(c *Claim) bool { return c.Node == node })
}

// HasAppender reports whether an ordinary file has a writer that appends to it or edits it in place.
func (t *Table) HasAppender(file block.Ino) bool {
	return slices.ContainsFunc(t.byFile[file], func(c *Claim) bool { return c.Idle || c.Exclusive && c.Try })
}

// Blocks reports whether a new claim must wait for the claims that its file has.
func (t *Table) Blocks(want proto.Claim) bool {
	return want.Exclusive && len(t.Writers(want.File)) > 0
}

// HasExclusive reports whether a file has an exclusive claim.
func (t *Table) HasExclusive(file block.Ino) bool {
	return slices.ContainsFunc(t.byFile[file], func(c *Claim) bool { return c.Exclusive })
}

// HasFlush reports whether some draft of a file has had a close that may be its last,
// although its version is not pending: see proto.Claim.Flush.
func (t *Table) HasFlush(file block.Ino) bool {
	return slices.ContainsFunc(t.byFile[file], func(c *Claim) bool { return c.Flush != 0 })
}

// WriterOf returns the claim on a file whose draft has a version id, or nil.
func (t *Table) WriterOf(file block.Ino, id block.VersionID) *Claim {
	for _, c := range t.byFile[file] {
		if c.Version == id {
			return c
		}
	}
	return nil
}

// Guards lists the nodes whose claims keep other nodes from locking a file.
func (t *Table) Guards(file block.Ino) (nodes []block.NodeID) {
	for _, c := range t.byFile[file] {
		if c.Guards {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}
