package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
)

// The messages that are about nodes and their copies, rather than about names.

// description is what a master says of itself, whether or not it leads. If its
// journal is broken, it says only why.
type description struct {
	Journal    journal.ID
	Length     uint64
	Generation int64
	Voters     int
	Leads      bool
	Willing    bool   // to be made a voter
	Failure    string `msgpack:",omitempty"`
	Stopped    bool   `msgpack:",omitempty"` // the failure is for good
}

type registration struct {
	Node     block.Node
	UID, GID uint32
	Ticket   int64 // grows with each attempt, so that a delayed one can be refused
	Known    catalog.Mark
	LastRun  uint64 // the latest run number that the node was given
	Starting bool   // it needs a new one
	Claims   []Claim
	Locks    []Lock
}

type registered struct {
	Master uint64
	Epoch  epoch
	Run    uint64
}

type heartbeat struct {
	Copies []block.Copy `msgpack:",omitempty"` // changes; after registering, all
	More   bool         `msgpack:",omitempty"` // the report goes on in the next call
	Digest block.Digest
	Load   Load
}

// Load is what a node says of itself in each heartbeat.
type Load struct {
	block.Usage
	block.Activity
	Goroutines int      `json:"goroutines"`
	Heap       uint64   `json:"heap"` // live bytes, as of the last garbage collection
	Problems   []string `json:"-" msgpack:",omitempty"`

	DisksOutOfService int `json:"-" msgpack:",omitempty"`
}

type renewal struct {
	Doubt   time.Duration `msgpack:",omitempty"` // comes off the lease: see journal.Term.Doubt
	Durable catalog.Mark
	Orders  orders
}

type orders struct {
	SetAside []block.VersionID `msgpack:",omitempty"`
	Drop     []block.VersionID `msgpack:",omitempty"`
	Pin      []block.Pin       `msgpack:",omitempty"`
}

type adopting struct {
	Node     block.NodeID // the one that is meant: another may have its address by now
	Replicas []Adoption
}

// Adoption asks a node to hold a replica.
type Adoption struct {
	Version block.Version // zero if it has just been replaced
	RDD     block.RDD     `msgpack:",omitempty"`
	Pinned  bool          `msgpack:",omitempty"`
	Holders []block.NodeID
}

type adopted struct {
	Err *block.Error `msgpack:",omitempty"`
}

func (o orders) count() int { return len(o.SetAside) + len(o.Drop) + len(o.Pin) }
