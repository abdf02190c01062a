package leases

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Revocation is the names that one node must forget before a change.
type Revocation struct {
	Names  []proto.RevokedName
	Unlist []block.Ino // directories whose absent names it is to forget too

	holder *holder
	grants uint64 // Table.grants when the revocation was made
}

// Revocations has a Revocation for each node that needs one. It is nil if none does.
type Revocations map[block.NodeID]*Revocation

// Revoke adds a name to the revocation of every node that may have any of some parts of it
// cached, except for one node, and returns the result as append does. The leases stay as
// they are until Confirm.
func (t *Table) Revoke(all Revocations, key catalog.Key, parts Parts, except block.NodeID) Revocations {
	name := t.hash(key.Name)
	for h, l := range t.byDir[key.Dir] {
		switch {
		case h.released || h.node == except:
		case key.IsEverything() || l.covers(name, parts):
			r := t.revocationFor(&all, h)
			r.Names = append(r.Names, proto.RevokedName{Key: key, AttributesOnly: parts&Name == 0})
		case parts&Name != 0 && l.pass(except):
			r := t.revocationFor(&all, h)
			r.Unlist = append(r.Unlist, key.Dir)
		}
	}
	return all
}

// RevokeTimes is Revoke for the Times of a directory that is among a Change's Dirs.
func (t *Table) RevokeTimes(all Revocations, dir *catalog.Entry, except block.NodeID) Revocations {
	key := dir.Key()
	sole, known := t.soleTimes[key]
	if known && (sole == "" || sole == except) {
		return all
	}
	name, others := t.hash(key.Name), false
	sole = ""
	for h, l := range t.byDir[key.Dir] {
		switch {
		case h.released || !l.covers(name, Times):
		case h.node == except:
			sole = except
		default:
			r := t.revocationFor(&all, h)
			r.Names, others = append(r.Names, proto.RevokedName{Key: key, AttributesOnly: true}), true
		}
	}
	if others {
		t.times.noteWanted(dir.Ino)
		return all
	}
	if len(t.soleTimes) == maxSoleTimes {
		clear(t.soleTimes)
	}
	t.soleTimes[key] = sole
	return all
}

// revocationFor returns a holder's revocation, which it adds if there is none.
func (t *Table) revocationFor(all *Revocations, h *holder) *Revocation {
	if *all == nil {
		*all = Revocations{}
	}
	if (*all)[h.node] == nil {
		(*all)[h.node] = &Revocation{holder: h, grants: t.grants}
	}
	return (*all)[h.node]
}

// Confirm records a node's answer to a revocation: it has forgotten those names, and
// whatever else the answer says. What has been granted again since the revocation was
// made stays leased, because the node may have it again.
func (t *Table) Confirm(r *Revocation, reply proto.RevokeReply) {
	for _, dir := range slices.Concat(r.Unlist, reply.Unlisted) {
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
