// Package leases is the leader's table of which nodes may be caching which names,
// and of the names that are changing.
//
// A lease lets a node cache the names in one directory. It has no deadline here: it
// lasts as long as the node's heartbeats renew it, which package sessions tracks. A
// revocation takes some of a lease's names back.
//
// The leader keeps cached names correct by making each change in four steps:
// BeginChange, then Revoke and the calls that it lists, then the commit, then
// EndChange. It grants no lease on a name for which Stable is false.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package leases

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Table holds the leases of one term.
type Table struct {
	byDir    map[block.Ino]map[*holder]*lease
	byNode   map[block.NodeID]*holder
	released []*holder // still have entries in byDir, which Sweep removes
	grants   uint64    // numbers the grants, so that a revocation can tell if one overtook it

	changing map[catalog.Key]int // how many changes are under way on each key
}

// holder is a node, from its first lease until ReleaseAll.
type holder struct {
	node     block.NodeID
	dirs     map[block.Ino]struct{}
	released bool
}

// lease is one holder's lease on one directory.
type lease struct {
	granted uint64 // the number of the latest grant
	// revoked holds the names that the node has given up since that grant. They can
	// change again without another revocation.
	revoked map[proto.RevokedName]struct{}
}

// New returns an empty table.
func New() *Table {
	return &Table{byDir: map[block.Ino]map[*holder]*lease{}, byNode: map[block.NodeID]*holder{}, changing: map[catalog.Key]int{}}
}

// Grant records that a node is about to learn some of a directory's names.
func (t *Table) Grant(node block.NodeID, dir block.Ino) {
	h := t.byNode[node]
	if h == nil {
		h = &holder{node: node, dirs: map[block.Ino]struct{}{}}
		t.byNode[node] = h
	}
	if t.byDir[dir] == nil {
		t.byDir[dir] = map[*holder]*lease{}
	}
	l := t.byDir[dir][h]
	if l == nil {
		l = &lease{revoked: map[proto.RevokedName]struct{}{}}
		t.byDir[dir][h], h.dirs[dir] = l, struct{}{}
	}
	t.grants++
	l.granted = t.grants
	clear(l.revoked)
}

// ReleaseAll ends all the leases of a node that is known to have emptied its cache.
// It takes constant time, and leaves the memory for Sweep to free.
func (t *Table) ReleaseAll(node block.NodeID) {
	if h := t.byNode[node]; h != nil {
		h.released = true
		t.released = append(t.released, h)
		delete(t.byNode, node)
	}
}

// Sweep frees up to limit of the leases that ReleaseAll has ended, and reports whether
// any may be left.
func (t *Table) Sweep(limit int) (more bool) {
	for len(t.released) > 0 {
		h := t.released[0]
		for dir := range h.dirs {
			if limit == 0 {
				return true
			}
			limit--
			t.remove(h, dir)
		}
		t.released = slices.Delete(t.released, 0, 1)
	}
	return false
}

func (t *Table) remove(h *holder, dir block.Ino) {
	delete(h.dirs, dir)
	delete(t.byDir[dir], h)
	if len(t.byDir[dir]) == 0 {
		delete(t.byDir, dir)
	}
}

// OthersMayKnowAbsent reports whether any node but one may have cached that a name does
// not exist. For catalog.Everything, that is any name in the directory.
func (t *Table) OthersMayKnowAbsent(key catalog.Key, except block.NodeID) bool {
	for h := range t.byDir[key.Dir] {
		if !h.released && h.node != except {
			return true
		}
	}
	return false
}
