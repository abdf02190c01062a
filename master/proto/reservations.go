package proto

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// A reservation is a write lease on absent names. It lets one node create files under them
// without asking, and tell the leader only when it closes them.
var (
	// PutCall creates a file whose create was deferred, claims it, and makes its first
	// version pending, all in one transaction. It returns the released files, and advice
	// for the caller's next put.
	PutCall = SessionMethod[PutRequest, NamesReply]{Name: "master.put", Pipelined: true}
	// RecallCall takes reservations back. The node answers once it has sent every create that
	// it deferred under them, or with block.ErrBusy after PollWait.
	RecallCall = wire.Method[RecallRequest, None]{Name: "node.recall"}
)

// ErrNameLost is the error for a file whose deferred create the leader has refused.
var ErrNameLost = block.ErrIO.Errorf("the new file's name was taken, or its directory removed, while this node was cut off")

const (
	// MaxReservations bounds the reservations of one node.
	MaxReservations = 4096
	// MaxReleasesPerPut bounds PutRequest.Releases.
	MaxReleasesPerPut = 64
)

// Reservation is one grant of a reservation.
type Reservation struct {
	Key catalog.Key // one name, or catalog.Everything for all of a directory's
	// Grant grows with each grant in a term. It is 0 for a reservation that a registration restored.
	Grant uint64 `msgpack:",omitempty"`
}

// Overlap reports whether two keys have a name in common. Each is one name, or catalog.Everything.
func Overlap(a, b catalog.Key) bool {
	return a == b || a.Dir == b.Dir && !a.IsSelf() && !b.IsSelf() && (a.IsEverything() || b.IsEverything())
}

// RecallRequest names the reservations that a node must give up.
type RecallRequest struct {
	Node         block.NodeID // the intended node: another may have its address by now
	Epoch        Epoch        // in which they were granted
	Reservations []Reservation
}

// ReservationReport is the part of a heartbeat that is about reservations.
type ReservationReport struct {
	Released []Reservation `msgpack:",omitempty"`
	// UnsentFrom is the lowest version id that a deferred create of the node's has, or ever will.
	// The leader has no claim on such a version, and must not take its copies for garbage.
	UnsentFrom block.VersionID `msgpack:",omitempty"`
}

// PutRequest is a whole put of a new file, but for its release.
type PutRequest struct {
	Claim Claim
	// Create is marked as Deferred. The transaction's id is the new file's number.
	Create  *catalog.Create
	Prepare *catalog.Prepare
	Holders map[block.NodeID]block.Copy // as in PrepareRequest
	// Lapsed says that the node has made the call before, or has registered again since it deferred the
	// create. The replicas may then have been collected, so the call fails with block.ErrClaimLost unless it has taken effect.
	Lapsed bool `msgpack:",omitempty"`
	// Releases are earlier puts that have ended since. The same transaction publishes them.
	Releases []Release `msgpack:",omitempty"`
}

// Release ends a claim, and publishes its pending version.
type Release struct {
	Claim   uint64
	File    block.Ino
	Version block.VersionID
}

// Op returns the operation that publishes the version.
func (r Release) Op() catalog.Op {
	return catalog.Op{Resolve: &catalog.Resolve{Ino: r.File, Version: r.Version, Publish: true}}
}
