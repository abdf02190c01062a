package leases

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// maxRevokedNames bounds how many revoked names a lease remembers.
const maxRevokedNames = 256

// Revocation is the names that one node must forget before a change.
type Revocation struct {
	Names []proto.RevokedName

	holder *holder
	grants uint64 // Table.grants when the revocation was made
}

// Revocations has a Revocation for each node that needs one. It is nil if none does.
type Revocations map[block.NodeID]*Revocation

// Revoke adds a name to the revocation of every node that may have it cached, except
// for one node, and returns the result as append does. The leases stay as they are
// until Confirm.
func (t *Table) Revoke(all Revocations, name proto.RevokedName, except block.NodeID) Revocations {
	for h, l := range t.byDir[name.Key.Dir] {
		if _, already := l.revoked[name]; already || h.released || h.node == except {
			continue
		}
		if all == nil {
			all = Revocations{}
		}
		if all[h.node] == nil {
			all[h.node] = &Revocation{holder: h, grants: t.grants}
		}
		all[h.node].Names = append(all[h.node].Names, name)
	}
	return all
}

// Confirm records a node's answer to a revocation: it has forgotten those names, and
// all the names of the released directories. A lease that has been granted again since
// the revocation was made stays whole, because the node may have the names again.
func (t *Table) Confirm(r *Revocation, released []block.Ino) {
	for _, dir := range released {
		if l := t.byDir[dir][r.holder]; l != nil && l.granted <= r.grants {
			t.remove(r.holder, dir)
		}
	}
	for _, name := range r.Names {
		if l := t.byDir[name.Key.Dir][r.holder]; l != nil && l.granted <= r.grants && len(l.revoked) < maxRevokedNames {
			l.revoked[name] = struct{}{}
		}
	}
}
