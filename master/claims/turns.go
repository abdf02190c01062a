package claims

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// turnTerm is how long a node keeps its turn after it last asked for it.
const turnTerm = 2 * proto.PollWait

// turn names the node that goes next at a file that several are waiting to append to
// or edit. Without turns, a node with many writers would claim the file again before
// any other node had heard that it was free.
type turn struct {
	node  block.NodeID
	until time.Time
}

// RequestTurn gives a node the next turn at a file, unless another node has it.
func (t *Table) RequestTurn(file block.Ino, node block.NodeID, now time.Time) {
	if !t.IsAnothersTurn(file, node, now) {
		t.turns[file] = turn{node, now.Add(turnTerm)}
	}
}

// IsAnothersTurn reports whether the next turn at a file belongs to some other node.
func (t *Table) IsAnothersTurn(file block.Ino, node block.NodeID, now time.Time) bool {
	next, ok := t.turns[file]
	return ok && next.node != node && now.Before(next.until)
}

// TakeTurn uses up a node's turn at a file, if it has it, and then forgets the turns
// that have expired.
func (t *Table) TakeTurn(file block.Ino, node block.NodeID, now time.Time) {
	if t.turns[file].node != node {
		return
	}
	for other, next := range t.turns {
		if other == file || now.After(next.until) {
			delete(t.turns, other)
		}
	}
}
