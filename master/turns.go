package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// turnTerm is how long a node keeps its place after it last asked for it.
const turnTerm = 2 * proto.PollWait

// turns has, for each file that nodes are waiting to append to or edit, the one
// that goes next. Otherwise a node with many writers would take the file again
// before any other had heard that it was free. Master.mu guards it.
type turns map[block.Ino]turn

type turn struct {
	node  block.NodeID
	until time.Time
}

// request gives a node the next turn, unless another has it.
func (t turns) request(file block.Ino, node block.NodeID, now time.Time) {
	if !t.anothers(file, node, now) {
		t[file] = turn{node, now.Add(turnTerm)}
	}
}

// anothers reports whether the next turn belongs to a node other than this one.
func (t turns) anothers(file block.Ino, node block.NodeID, now time.Time) bool {
	next, ok := t[file]
	return ok && next.node != node && now.Before(next.until)
}

// take uses up a node's turn, and forgets those that were never taken.
func (t turns) take(file block.Ino, node block.NodeID, now time.Time) {
	if t[file].node != node {
		return
	}
	for other, next := range t {
		if other == file || now.After(next.until) {
			delete(t, other)
		}
	}
}
