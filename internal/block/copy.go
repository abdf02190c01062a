package block

import (
	"encoding/binary"
	"strings"

	"github.com/zeebo/xxh3"
)

// Tiers is the set of tiers that hold a copy.
type Tiers uint8

// The tiers.
const (
	Memory Tiers = 1 << iota
	Disk
)

// Names lists the tiers, fastest first.
func (t Tiers) Names() []string {
	var names []string
	if t&Memory != 0 {
		names = append(names, "memory")
	}
	if t&Disk != 0 {
		names = append(names, "disk")
	}
	return names
}

func (t Tiers) String() string { return strings.Join(t.Names(), ",") }

// Role says why a node holds a copy.
type Role uint8

// The roles.
const (
	Replica Role = iota // one of the copies that the level asks for
	Cached              // left by a remote read
)

func (r Role) String() string {
	if r == Cached {
		return "cached"
	}
	return "replica"
}

// Copy is the state of one node's copy of a version. With no tiers, it is gone.
type Copy struct {
	Version VersionID
	Tiers   Tiers
	Role    Role
	Pinned  bool `msgpack:",omitempty"`
}

// Pin is an order to pin or unpin a copy.
type Pin struct {
	Version VersionID
	Level   Level
	Pinned  bool
}

// Digest summarises a set of copies, whatever their order.
type Digest uint64

// Toggle adds a copy to the set, or takes it out again.
func (d *Digest) Toggle(c Copy) {
	if c.Tiers == 0 {
		return
	}
	key := [11]byte{8: byte(c.Tiers), 9: byte(c.Role)}
	if c.Pinned {
		key[10] = 1
	}
	binary.LittleEndian.PutUint64(key[:], uint64(c.Version))
	*d ^= Digest(xxh3.Hash(key[:]))
}
