package catalog

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// LinkedFiles lists, in order, the files with several names that an operation may remove or
// move a name of. That changes them under their other names too, which the operation's keys do
// not show. So the leader lists them before it revokes anything, and the operation fails
// with block.ErrBusy if it meets one that was not listed. The node then sends it again.
// A node lists those that it knows of, to say that it has forgotten them itself.
type LinkedFiles []block.Ino

// Has reports whether a file is in the list.
func (listed LinkedFiles) Has(file block.Ino) bool {
	_, found := slices.BinarySearch(listed, file)
	return found
}

// check takes the entries whose names an operation is about to change. It skips a nil one.
func (listed LinkedFiles) check(entries ...*Entry) error {
	for _, e := range entries {
		if e != nil && e.IsLinked() && !listed.Has(e.Ino) {
			return block.ErrBusy.Errorf("%q has just been linked", e.Name)
		}
	}
	return nil
}

// linkedAmong returns, in order, the linked files among some entries. It skips a nil one.
func linkedAmong(entries ...*Entry) (files LinkedFiles) {
	for _, e := range entries {
		if e != nil && e.IsLinked() {
			files = append(files, e.Ino)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// ListLinked gives a transaction's operations their LinkedFiles, as the catalog is now. It returns
// those that the operations did not list already.
func (c *Catalog) ListLinked(txn *Txn) (added LinkedFiles) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.tree.further.len() == 0 {
		return nil
	}
	for i := range txn.Ops {
		op := &txn.Ops[i]
		before := op.Linked()
		if op.RemoveGroup != nil {
			op.RemoveGroup = new(*op.RemoveGroup)
			op.RemoveGroup.Linked = linkedAmong(op.RemoveGroup.members(c.tree)...)
		}
		op.ListLinked(c.tree.get)
		for _, file := range op.Linked() {
			if !before.Has(file) {
				added = append(added, file)
			}
		}
	}
	slices.Sort(added)
	return added
}

// ListLinked gives a Remove or a Rename its LinkedFiles, from the entries that get finds, so that
// a node can use it on its cache. It copies the operation, because a request from the leader's own
// node is shared with its sender.
func (op *Op) ListLinked(get func(Key) *Entry) {
	switch {
	case op.Remove != nil:
		op.Remove = new(*op.Remove)
		op.Remove.Linked = linkedAmong(get(op.Remove.At))
	case op.Rename != nil:
		op.Rename = new(*op.Rename)
		op.Rename.Linked = linkedAmong(get(op.Rename.From), get(op.Rename.To))
	}
}

// Linked returns the files that the operation may change under names that it does not mention.
func (op *Op) Linked() LinkedFiles {
	switch {
	case op.Link != nil:
		return LinkedFiles{op.Link.Ino}
	case op.Remove != nil:
		return op.Remove.Linked
	case op.RemoveGroup != nil:
		return op.RemoveGroup.Linked
	case op.Rename != nil:
		return op.Rename.Linked
	}
	return nil
}
