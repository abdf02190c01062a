// Package leases is the leader's table of which nodes may be caching which names,
// and of the names that are changing.
//
// A lease lets a node cache those names of one directory that it has been told of and,
// after a listing, that no other name exists. It has no deadline here: it lasts as long
// as the node's heartbeats renew it, which package sessions tracks. A revocation takes
// some of a lease back. The table may think that a node has more than it has, but never less.
//
// The leader keeps cached names correct by making each change in four steps:
// BeginChange, then Revoke and the calls that it lists, then the commit, then
// EndChange. It leases no more of an entry than Leasable allows.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package leases

import (
	"hash/maphash"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// maxLeaseNames bounds the names that one lease tracks, and maxNames those of all leases.
	// A lease that has to stop tracking its names covers every name instead.
	maxLeaseNames = 1 << 17
	maxNames      = 1 << 20
	// maxSoleTimes bounds Table.soleTimes.
	maxSoleTimes = 1 << 14
)

// Table holds the leases of one term.
type Table struct {
	byDir    map[block.Ino]map[*holder]*lease
	byNode   map[block.NodeID]*holder
	released []*holder // still have entries in byDir, which Sweep removes
	grants   uint64    // numbers the grants, so that a revocation can tell if one overtook it

	seed     maphash.Seed
	tracking map[*lease]int // the leases that track any names, and how many
	names    int            // the sum of those

	// soleTimes has names of directories whose Times at most one node has, and that node or "".
	// It spares each change there a look at every lease on the parent directory.
	soleTimes map[catalog.Key]block.NodeID

	changing map[catalog.Key]int // how many changes are under way on each key
	times    dirTimes
}

// holder is a node, from its first lease until ReleaseAll.
type holder struct {
	node     block.NodeID
	dirs     map[block.Ino]struct{}
	released bool
}

// New returns an empty table.
func New() *Table {
	return &Table{
		byDir: map[block.Ino]map[*holder]*lease{}, byNode: map[block.NodeID]*holder{},
		seed: maphash.MakeSeed(), tracking: map[*lease]int{}, soleTimes: map[catalog.Key]block.NodeID{},
		changing: map[catalog.Key]int{}, times: newDirTimes(),
	}
}

// Grant records that a node is about to learn some parts of the entry with a name.
func (t *Table) Grant(node block.NodeID, key catalog.Key, parts Parts) {
	l := t.beginGrant(node, key.Dir)
	l.grantEntry(t.hash(key.Name), parts, t.grants)
	if sole, known := t.soleTimes[key]; known && parts&Times != 0 && sole != node {
		delete(t.soleTimes, key)
	}
	t.keepWithinBounds(l)
}

// GrantAbsent records that a node is about to learn that a name does not exist.
func (t *Table) GrantAbsent(node block.NodeID, key catalog.Key) {
	l := t.beginGrant(node, key.Dir)
	l.grantAbsent(t.hash(key.Name), t.grants)
	t.keepWithinBounds(l)
}

// GrantListing records that a node is about to learn which names a directory does not
// have. The entries that it does have each need a Grant.
func (t *Table) GrantListing(node block.NodeID, dir block.Ino) {
	l := t.beginGrant(node, dir)
	l.grantListing(t.grants)
}

// OthersMayKnowAbsent reports whether any node but one may have cached that a name does
// not exist. For catalog.Everything, that is any name in the directory.
func (t *Table) OthersMayKnowAbsent(key catalog.Key, except block.NodeID) bool {
	name := t.hash(key.Name)
	for h, l := range t.byDir[key.Dir] {
		if !h.released && h.node != except && (key.IsEverything() && l.coversAnyAbsent() || l.covers(name, Name)) {
			return true
		}
	}
	return false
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

// HasDir reports whether the table has any lease on the names in a directory.
func (t *Table) HasDir(dir block.Ino) bool { return t.byDir[dir] != nil }

// RemoveDir ends the leases on the names in a directory that does not exist.
func (t *Table) RemoveDir(dir block.Ino) {
	for h := range t.byDir[dir] {
		t.remove(h, dir)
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

func (t *Table) hash(name string) nameHash { return nameHash(maphash.String(t.seed, name)) }

// beginGrant takes the next number, and returns the lease that is to get the grant.
func (t *Table) beginGrant(node block.NodeID, dir block.Ino) *lease {
	t.grants++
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
		l = new(lease)
		t.byDir[dir][h], h.dirs[dir] = l, struct{}{}
	}
	return l
}

// keepWithinBounds follows a grant. If the table is full, it takes the names of a lease at
// random, since most of them are then likely to be ones that nobody uses any more.
func (t *Table) keepWithinBounds(l *lease) {
	t.recount(l, l.size())
	if l.size() > maxLeaseNames {
		t.stopTracking(l)
	}
	if t.names <= maxNames {
		return
	}
	for victim := range t.tracking {
		t.stopTracking(victim)
		return
	}
}

func (t *Table) stopTracking(l *lease) {
	*l = lease{listed: l.listed, untracked: t.grants}
	t.recount(l, 0)
	if len(t.soleTimes) > 0 { // the lease now covers all Times in its directory
		t.soleTimes = map[catalog.Key]block.NodeID{}
	}
}

// recount records how many names a lease now tracks.
func (t *Table) recount(l *lease, names int) {
	t.names += names - t.tracking[l]
	if names > 0 {
		t.tracking[l] = names
	} else {
		delete(t.tracking, l)
	}
}

func (t *Table) remove(h *holder, dir block.Ino) {
	t.recount(t.byDir[dir][h], 0)
	delete(h.dirs, dir)
	delete(t.byDir[dir], h)
	if len(t.byDir[dir]) == 0 {
		delete(t.byDir, dir)
	}
}
