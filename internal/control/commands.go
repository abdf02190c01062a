package control

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// None is a request or reply with nothing to say.
type None struct{}

// Commands on a directory.
var (
	Status  = Command[None, master.Status]{1}
	Locate  = Command[Locating, []Block]{2}
	Outputs = Command[Tracking, []Output]{3}
	// Await reports whether a name was published in time.
	Await       = Command[Awaiting, bool]{4}
	RemoveGroup = Command[Removing, None]{5}
	// Reserve replaces what the descriptor has reserved, in bytes.
	Reserve = Command[int64, None]{6}
	// Begin starts puts that last as long as the descriptor, and returns a name
	// in the directory by which each can be opened once. With no puts, or none
	// needed, it only abandons the last.
	Begin = Command[Beginning, []string]{7}
	// Commit publishes those puts, all or none, once their files are closed.
	Commit = Command[None, None]{8}
)

// Commands on a directory, for root or the node's own user.
var (
	// Drain is to be repeated until it is done. The node that it is sent to stops,
	// if it is the one named, when the descriptor is closed.
	Drain  = Command[string, master.Draining]{12}
	Forget = Command[string, None]{13}
	Backup = Command[None, []byte]{14}
	// Fsck is to be repeated until it has findings. It ends with the descriptor.
	Fsck = Command[Checking, Checked]{15}
)

// Checking asks for a check of the whole cluster.
type Checking struct{ Repair bool }

// Checked is how far that has got.
type Checked struct {
	Done, Total int
	Findings    *master.Findings
}

// Commands on a file that is open for reading.
var (
	// Warm copies the version to this node, or with true to all.
	Warm = Command[bool, None]{9}
	// CanTake reports whether the version is still its file's, and fails if the
	// caller could not remove that.
	CanTake = Command[None, bool]{10}
	// Take removes the file, unless it has a newer version by now.
	Take = Command[None, None]{11}
)

// Locating asks for one block, or for those that match a pattern.
type Locating struct {
	Name     string
	Pattern  bool
	AskNodes bool
}

// Block describes a block and its copies.
type Block struct {
	Path   string `json:"path"` // from the node, only the name
	ID     string `json:"id"`
	Size   int64  `json:"size"`
	Stored int64  `json:"stored"` // less, if it is compressed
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

// Removing names a group to remove, or only to drop the cached copies of.
type Removing struct {
	Group      block.Group
	KeepOrigin bool
}

// Beginning names the blocks to put.
type Beginning struct {
	Names       []string
	Permissions uint32
	Check       bool // only that the caller may add blocks
	IfMissing   bool // not if the block is there and can be read
}
