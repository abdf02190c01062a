package control

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// None is a request or reply with nothing to say.
type None struct{}

// Commands on a directory.
var (
	// Status describes the cluster.
	Status = Command[None, proto.Status]{1}
	// Locate finds the copies of blocks that the caller may read.
	Locate = Command[Locating, []Block]{2}
	// Outputs describes the directory's map outputs.
	Outputs = Command[Tracking, []Output]{3}
	// Await reports whether a name was published in time.
	Await = Command[Awaiting, bool]{4}
	// RemoveGroup removes a group's blocks in one step.
	RemoveGroup = Command[Removing, None]{5}
	// Reserve sets aside bytes of the memory tier until the descriptor is closed, in place
	// of its earlier reservation.
	Reserve = Command[int64, None]{6}
	// Begin abandons the descriptor's earlier puts and starts new ones, which are abandoned
	// in turn if it is closed. It returns their tickets: names in the directory by which
	// each can be opened once. It returns none if the puts are not needed.
	Begin = Command[Beginning, []string]{7}
	// Commit publishes those puts, all or none, once their files are closed.
	Commit = Command[None, None]{8}
)

// Commands on a directory, for root or the node's own user.
var (
	// Drain moves a named node's blocks away, and must be repeated until that is done. If the
	// drained node is the mount's own, it stops when the descriptor is closed.
	Drain = Command[string, proto.DrainProgress]{12}
	// Forget gives up on a named node that is away.
	Forget = Command[string, None]{13}
	// Backup returns a copy of the catalog.
	Backup = Command[None, []byte]{14}
	// Fsck checks the cluster, and must be repeated until its reply has findings. Closing
	// the descriptor stops the check.
	Fsck = Command[Checking, Checked]{15}
)

// Checking asks for a check of the whole cluster.
type Checking struct{ Repair bool }

// Checked is the progress of a check or, at its end, the findings.
type Checked struct {
	Done, Total int
	Findings    *proto.FsckReport
}

// Commands on a file that is open for reading.
var (
	// Warm copies the open version to this node or, with true, to every node.
	Warm = Command[bool, None]{9}
	// CanTake reports whether the open version is still its file's latest, and fails if
	// the caller may not remove the file.
	CanTake = Command[None, bool]{10}
	// Take removes the file, unless it has a newer version by now.
	Take = Command[None, None]{11}
)

// Locating asks for one block, or for those that match a pattern.
type Locating struct {
	Name     string
	Pattern  bool // Name is a pattern, as for path.Match
	AskNodes bool // ask the nodes themselves, and not only the master
}

// Block describes a block and its copies.
type Block struct {
	Path   string `json:"path"` // the node gives only the name
	ID     string `json:"id"`
	Size   int64  `json:"size"`
	Stored int64  `json:"stored"` // less than Size, if the block is compressed
	Level  string `json:"level"`
	Copies []Copy `json:"copies"`
}

// Copy is one of a block's locations.
type Copy struct {
	Node  string   `json:"node"`
	Tiers []string `json:"tiers"`
	Role  string   `json:"role"`
}

// Tracking asks for the map outputs of one shuffle, or of all.
type Tracking struct {
	Shuffle  *uint64
	Thorough bool // check every offset of each index, not only the ends
}

// Output describes a map output.
type Output struct {
	Shuffle    uint64   `json:"shuffle"`
	Map        uint64   `json:"map"`
	Size       int64    `json:"size"`
	Partitions uint64   `json:"partitions"`
	Holders    []string `json:"holders"`
	Problem    string   `json:"problem,omitempty"`
}

// Awaiting names what to wait for.
type Awaiting struct {
	Name     string
	Deadline int64 // in Unix nanoseconds, or 0 for none
}

// Removing names a group to remove.
type Removing struct {
	Group      block.Group
	KeepOrigin bool // only drop the cached copies
}

// Beginning names the blocks to put.
type Beginning struct {
	Names       []string
	Permissions uint32
	Check       bool // begin nothing, but check that the caller may add blocks
	IfMissing   bool // begin nothing if the block is there and can be read
}
