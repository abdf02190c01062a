package leases

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Revocation is the names that one node must forget before a change.
type Revocation struct {
	Names []proto.RevokedName

	holder *holder
	grants uint64 // Table.grants when the revocation was made
}

// Revocations has a Revocation for each node that needs one. It is nil if none does.
type Revocations map[block.NodeID]*Revocation

// Revoke adds a name to the revocation of every node that may have any of some parts of it
// cached, except for one node, and returns the result as append does. The leases stay as
// they are until Confirm.
func (t *Table) Revoke(all Revocations, key catalog.Key, parts Parts, except block.NodeID) Revocations {
	all, _ = t.revoke(all, key, parts, except)
	return all
}

// RevokeTimes is Revoke for the Times of a directory that is among a Change's Dirs.
func (t *Table) RevokeTimes(all Revocations, dir *catalog.Entry, except block.NodeID) Revocations {
	all, held := t.revoke(all, dir.Key(), Times, except)
	if held {
		t.times.noteWanted(dir.Ino)
	}
	return all
}

func (t *Table) revoke(all Revocations, key catalog.Key, parts Parts, except block.NodeID) (_ Revocations, held bool) {
	name := t.hash(key.Name)
	for h, l := range t.byDir[key.Dir] {
		if h.released || h.node == except || !key.IsEverything() && !l.covers(name, parts) {
			continue
		}
		if all == nil {
			all = Revocations{}
		}
		if all[h.node] == nil {
			all[h.node] = &Revocation{holder: h, grants: t.grants}
		}
		all[h.node].Names = append(all[h.node].Names, proto.RevokedName{Key: key, AttributesOnly: parts&Name == 0})
		held = true
	}
	return all, held
}

// Confirm records a node's answer to a revocation: it has forgotten those names, and
// whatever else the answer says. What has been granted again since the revocation was
// made stays leased, because the node may have it again.
func (t *Table) Confirm(r *Revocation, reply proto.RevokeReply) {
	for _, dir := range reply.Unlisted {
		t.reduce(r.holder, dir, func(l *lease) { l.endAbsent(r.grants) })
	}
	for _, released := range reply.Released {
		kept := make([]nameHash, len(released.Kept))
		for i, name := range released.Kept {
			kept[i] = t.hash(name)
		}
		t.reduce(r.holder, released.Dir, func(l *lease) { l.endAll(kept, r.grants) })
	}
	for _, name := range r.Names {
		parts := Whole
		if name.AttributesOnly {
			parts = Attributes | Times
		}
		t.reduce(r.holder, name.Key.Dir, func(l *lease) { l.end(t.hash(name.Key.Name), parts, r.grants) })
	}
}

// reduce has a function end some of a lease, if there is one, and frees it if nothing is left.
func (t *Table) reduce(h *holder, dir block.Ino, end func(*lease)) {
	l := t.byDir[dir][h]
	if l == nil {
		return
	}
	end(l)
	t.recount(l, l.size())
	if l.isEmpty() {
		t.remove(h, dir)
	}
}
