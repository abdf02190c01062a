package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// The messages that are about names, drafts, locks and leases.

type lookup struct {
	Key        catalog.Key
	AwaitBirth bool `msgpack:",omitempty"`
}

type watching struct {
	Ino   block.Ino
	Ctime int64
}

type listing struct {
	Dir   block.Ino
	After string
}

type changing struct {
	Op     catalog.Op
	Unseen bool `msgpack:",omitempty"` // revoke from the caller too
}

type answer struct {
	Facts    []fact
	More     bool     `msgpack:",omitempty"` // a listing has another page
	Changing []string `msgpack:",omitempty"` // names that are changing, which a listing may lack
	Advice   Advice   `msgpack:",omitempty"`
}

// entries returns those of a listing.
func (a answer) entries() []*catalog.Entry {
	entries := make([]*catalog.Entry, len(a.Facts))
	for i, said := range a.Facts {
		entries[i] = said.Entry
	}
	return entries
}

// Advice tells the writer of a claimed draft how to store it.
type Advice struct {
	Peers  []block.Node `msgpack:",omitempty"` // where its replicas should go
	Pinned bool         `msgpack:",omitempty"`
}

// Claim tells the master of an open draft. It protects the draft's copies from
// collection and, if exclusive, is the file's write lock.
type Claim struct {
	ID        uint64
	File      block.Ino
	Version   block.VersionID // the id that its version will have
	Exclusive bool            `msgpack:",omitempty"`
	Guards    bool            `msgpack:",omitempty"` // other nodes cannot lock the file
	Try       bool            `msgpack:",omitempty"` // fail with block.ErrLocked rather than wait its turn
	// Flush, if not 0, identifies a close that may be the draft's last, though its
	// version is not pending. Until that is resolved, lookups ask the node.
	Flush uint64 `msgpack:",omitempty"`
	// Base, if set, is the version that the draft's bytes came from. The claim
	// is refused if the file has another.
	Base *block.VersionID `msgpack:",omitempty"`
}

type claiming struct {
	Claim  Claim
	Create *catalog.Op `msgpack:",omitempty"` // makes the file in the same step
}

type preparing struct {
	Claim   uint64
	Op      catalog.Op
	Holders map[block.NodeID]block.Copy
}

type settling struct {
	Claim   uint64
	Op      catalog.Op
	Release bool   `msgpack:",omitempty"` // the draft is finished
	Flush   uint64 `msgpack:",omitempty"` // see Claim
}

type locking struct {
	Lock  Lock
	Wait  bool   `msgpack:",omitempty"`
	Guard uint64 `msgpack:",omitempty"`
}

type revocation struct {
	Node  block.NodeID // the one that is meant: another may have its address by now
	Names []revokedName
}

type revokedName struct {
	Key catalog.Key
	// Stays marks a directory that keeps its name, and changes only in attributes.
	Stays bool `msgpack:",omitempty"`
}

type revoked struct {
	Released []block.Ino `msgpack:",omitempty"` // directories that the node has stopped caching
}
