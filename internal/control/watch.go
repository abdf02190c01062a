package control

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Commands on a directory, for watching a cluster.
var (
	// Sample is Status without the count of blocks, and so is cheap to repeat.
	Sample = Command[None, Sampled]{20}
	// Failures lists the mount's recent errors that the caller may see, oldest first.
	Failures = Command[None, []Failure]{21}
)

// Sampled is the state of the live nodes.
type Sampled struct {
	Self  block.NodeID // the node that was asked
	Nodes []proto.NodeStatus
}

// Failure is a call whose errno did not say what was wrong.
type Failure struct {
	Time  time.Time `json:"time"` // of the latest of Count repeats
	Count int       `json:"count"`
	UID   uint32    `json:"uid"`
	Call  string    `json:"call"`
	Name  string    `json:"name"`
	Errno string    `json:"errno"`
	Cause string    `json:"cause"`
}

// Repeats reports whether two failures differ only in when they happened.
func (f Failure) Repeats(other Failure) bool {
	f.Time, f.Count = other.Time, other.Count
	return f == other
}
