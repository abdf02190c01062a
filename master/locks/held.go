package locks

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// heldLocks is the locks that are held, indexed by file and by node.
//
// A node can have locks on any number of files, so freeing them all only marks those
// files. The freed locks stay in ranges until purge removes them, and a file must be
// purged before its locks are read or changed.
type heldLocks struct {
	ranges proto.LockTable
	byNode map[block.NodeID]map[block.Ino]struct{}
	freed  []freedLocks
}

// freedLocks is the files on which a node had locks when they were all freed.
type freedLocks struct {
	node  block.NodeID
	files map[block.Ino]struct{} // never empty
}

func newHeldLocks() heldLocks {
	return heldLocks{ranges: proto.LockTable{}, byNode: map[block.NodeID]map[block.Ino]struct{}{}}
}

// set takes, changes or frees a lock.
func (h *heldLocks) set(lock proto.Lock) {
	h.ranges.Set(lock)
	node := lock.Owner.Node
	if lock.Mode != proto.Unlocked {
		h.index(node, lock.File)
	} else if !slices.ContainsFunc(h.ranges[lock.File], ownedBy(node)) {
		delete(h.byNode[node], lock.File)
	}
}

// restore adds a lock whose node has already merged it with its owner's other ranges.
func (h *heldLocks) restore(lock proto.Lock) {
	h.ranges[lock.File] = append(h.ranges[lock.File], lock)
	h.index(lock.Owner.Node, lock.File)
}

func (h *heldLocks) index(node block.NodeID, file block.Ino) {
	if h.byNode[node] == nil {
		h.byNode[node] = map[block.Ino]struct{}{}
	}
	h.byNode[node][file] = struct{}{}
}

// freeAll frees a node's locks in constant time, and reports whether it had any.
func (h *heldLocks) freeAll(node block.NodeID) bool {
	files := h.byNode[node]
	delete(h.byNode, node)
	if len(files) > 0 {
		h.freed = append(h.freed, freedLocks{node, files})
	}
	return len(files) > 0
}

// purge removes the freed locks from a file, and reports whether it had any.
func (h *heldLocks) purge(file block.Ino) (purged bool) {
	for _, freed := range h.freed {
		if _, had := freed.files[file]; had {
			delete(freed.files, file)
			h.ranges[file], purged = slices.DeleteFunc(h.ranges[file], ownedBy(freed.node)), true
		}
	}
	if !purged {
		return false
	}
	if len(h.ranges[file]) == 0 {
		delete(h.ranges, file)
	}
	h.freed = slices.DeleteFunc(h.freed, func(freed freedLocks) bool { return len(freed.files) == 0 })
	return true
}

func ownedBy(node block.NodeID) func(proto.Lock) bool {
	return func(l proto.Lock) bool { return l.Owner.Node == node }
}
