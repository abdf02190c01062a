package proto

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// Calls that start, keep and end a node's session.
var (
	// DescribeCall asks any master about itself. Nodes use it to find the leader.
	DescribeCall = wire.Method[None, Description]{Name: "master.describe"}
	// RegisterCall starts an epoch.
	RegisterCall = wire.Method[RegisterRequest, RegisterReply]{Name: "master.register"}
	// HeartbeatCall reports changes to the node's copies, and renews its lease and locks.
	HeartbeatCall = SessionMethod[HeartbeatRequest, HeartbeatReply]{Name: "master.heartbeat"}
	// LeaveCall ends the session, so that the leader need not wait for the lease to end.
	LeaveCall = SessionMethod[None, None]{Name: "master.leave"}
	// RetireCall removes a drained node from the cluster's list. Unlike LeaveCall it
	// needs no epoch, so a change of leader cannot leave the node listed as away.
	RetireCall = wire.Method[block.Node, None]{Name: "master.retire"}

	// AnnounceLeaderCall tells a node of a new leader, so that it registers without
	// waiting for a call to fail. The request is that leader's RegisterReply.Term.
	AnnounceLeaderCall = wire.Method[uint64, None]{Name: "node.announce-leader"}
	// StopDuplicateCall stops a process that runs on a copy of a live node's state directory.
	StopDuplicateCall = wire.Method[StopDuplicateRequest, None]{Name: "node.stop-duplicate"}
)

// None is the request or reply of a call that needs none.
type None = struct{}

// Epoch identifies one registration of a node. Once the leader ends an epoch, the
// node's leases are void and its calls are refused until it registers again.
type Epoch uint64

// InEpoch is a request that is valid only during one epoch.
type InEpoch[Req any] struct {
	Epoch Epoch
	Body  Req
}

// SessionMethod is a call between the leader and a registered node.
type SessionMethod[Req, Rep any] = wire.Method[InEpoch[Req], Rep]

// Description is what a master says about itself, whether or not it leads. If its
// journal is broken, only Failure and Stopped are set.
type Description struct {
	Journal    string // a journal.ID, as a string so that nodes need not import Raft
	Length     uint64 // of the journal
	Generation int64
	Voters     int
	Leads      bool
	WantsVote  bool   // the leader may make it a voter
	Failure    string `msgpack:",omitempty"`
	Stopped    bool   `msgpack:",omitempty"` // the failure is permanent
}

// RegisterRequest introduces a node, with every claim and lock that it holds. Its
// copies follow in the first heartbeat.
type RegisterRequest struct {
	Node     block.Node
	UID, GID uint32
	Attempt  int64            // grows with each attempt, so that the leader can refuse a delayed one
	Known    catalog.Position // the latest durable point of the catalog that the node has heard of
	LastRun  uint64           // the latest run number that the node was given
	Starting bool             // the node needs a new run number
	Claims   []Claim
	Locks    []Lock
	Deferred []catalog.Key // the names of its deferred creates
	Unsynced []uint64      // the ids of its acknowledged changes that may not be durable, oldest first
}

// RegisterReply starts an epoch.
type RegisterReply struct {
	Term   uint64 // identifies the leader's term
	Epoch  Epoch
	Run    uint64   // the new run number, if the node asked for one
	Undone []uint64 // those of RegisterRequest.Unsynced that a power cut has undone
}

// HeartbeatRequest reports a node's copies and load.
type HeartbeatRequest struct {
	// Copies has all the node's copies after it registers, and later only those
	// that have changed.
	Copies       []block.Copy `msgpack:",omitempty"`
	More         bool         `msgpack:",omitempty"` // Copies continues in the next call
	Digest       block.Digest // of all the node's copies
	Load         Load
	DiskHung     bool `msgpack:",omitempty"` // a disk has stopped answering, so Load is out of date
	Reservations ReservationReport
}

// Load is a node's usage and activity.
type Load struct {
	block.Usage
	block.Activity
	Goroutines int      `json:"goroutines"`
	Heap       uint64   `json:"heap"` // live bytes, as of the last garbage collection
	Problems   []string `json:"-" msgpack:",omitempty"`

	DisksOutOfService int `json:"-" msgpack:",omitempty"`
}

// HeartbeatReply renews a node's session, and with it the node's locks and lease.
type HeartbeatReply struct {
	// LeaseCut is subtracted from LeaseDuration. It is the time since a majority last
	// followed the leader, so that a leader that is cut off leaves no lease behind.
	LeaseCut time.Duration `msgpack:",omitempty"`
	// NoLease forbids the node to cache names, although its session goes on.
	NoLease bool `msgpack:",omitempty"`
	// NoDeferring forbids the node to go on using its reservations.
	NoDeferring bool `msgpack:",omitempty"`
	// Durable is the latest point of the catalog that would survive a power cut.
	Durable catalog.Position
	Latest  catalog.Position // the point that the catalog has reached
	Orders  Orders
	// LostLocks are the locks in the node's registration that the leader did not restore.
	LostLocks []LockHolder `msgpack:",omitempty"`
}

// Orders tells a node what to do with some of its copies. The leader repeats an
// order until a heartbeat shows that it has been carried out.
type Orders struct {
	SetAside []block.VersionID `msgpack:",omitempty"` // move to lost+found
	Drop     []block.VersionID `msgpack:",omitempty"`
	Pin      []block.Pin       `msgpack:",omitempty"`
}

// Count returns the number of orders.
func (o Orders) Count() int { return len(o.SetAside) + len(o.Drop) + len(o.Pin) }

// StopDuplicateRequest names two runs of one node that are alive at once.
type StopDuplicateRequest struct {
	Run      uint64     // the run that must stop
	Original block.Node // the run that has the session
}
