package peer

import (
	"cmp"

	"github.com/blockfs/blockfs/internal/block"
)

// A replicate conversation is an offer, then pieces, each followed by its bytes. A piece
// with a seal has a reply: the chunks to send again, or the stored copy. So pieces can be
// read from a draft that is still changing: the seal's checksums find any that are stale.
const replicateStream = "node.replicate"

// Offer describes the replica that a peer is asked to store.
type Offer struct {
	// Peer is set by StartTransfer. Another node may have taken that peer's address.
	Peer     block.NodeID
	Version  block.VersionID
	Level    block.Level
	RDD      block.RDD       `msgpack:",omitempty"`
	Replaces block.VersionID `msgpack:",omitempty"` // the first replica to evict for this one
	Pinned   bool            `msgpack:",omitempty"`
	Base     block.Version   `msgpack:",omitempty"` // whose bytes the replica starts as, if the peer has them
}

func (o Offer) validate() error {
	if o.Version == 0 || o.Level == 0 {
		return block.ErrInvalid.Errorf("a replica needs a version and a level")
	}
	return cmp.Or(o.Level.Check(), o.Base.Check())
}

type piece struct {
	Offset, Length int64 `msgpack:",omitempty"`
	Seal           *Seal `msgpack:",omitempty"`
}

func (p piece) validate() error {
	if p.Length > block.ChunkSize {
		return block.ErrInvalid.Errorf("a piece has at most %d bytes, not %d", block.ChunkSize, p.Length)
	}
	return validateRange(p.Offset, p.Length, block.MaxSize)
}

// Seal says which version a finished replica must be.
type Seal struct {
	Version block.Version
	Durable bool `msgpack:",omitempty"` // the peer syncs the replica before it answers
}

func (s Seal) validate() error {
	if s.Version.ID == 0 {
		return block.ErrInvalid.Errorf("a seal needs a version")
	}
	return s.Version.Check()
}

type sealReply struct {
	Differing []int `msgpack:",omitempty"` // chunks, in order; with none, the replica is sealed
	Held      block.Copy
}
