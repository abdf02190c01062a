package claims

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// turnTerm is how long a node keeps its place after it last asked for a turn.
const turnTerm = 2 * proto.PollWait

// turn is a node's place in the queue for a file that several are waiting to append to
// or edit. Without a queue, a node that keeps writing would claim the file again before
// any other node had heard that it was free.
type turn struct {
	node  block.NodeID
	until time.Time
}

// RequestTurn puts a node at the end of a file's queue, or renews the place that it has.
func (t *Table) RequestTurn(file block.Ino, node block.NodeID, now time.Time) {
	queue, place := t.turns[file], turn{node, now.Add(turnTerm)}
	if i := slices.IndexFunc(queue, func(other turn) bool { return other.node == node }); i >= 0 {
		queue[i] = place
	} else {
		t.turns[file] = append(queue, place)
	}
}

// IsAnothersTurn reports whether the next turn at a file belongs to some other node.
func (t *Table) IsAnothersTurn(file block.Ino, node block.NodeID, now time.Time) bool {
	for _, next := range t.turns[file] {
		if now.Before(next.until) {
			return next.node != node
		}
	}
	return false
}

// TakeTurn uses up a node's place in a file's queue, if it has one, and then forgets the
// places that have expired.
func (t *Table) TakeTurn(file block.Ino, node block.NodeID, now time.Time) {
	if len(t.turns[file]) == 0 {
		return
	}
	for other, queue := range t.turns {
		t.turns[other] = slices.DeleteFunc(queue, func(place turn) bool {
			return other == file && place.node == node || now.After(place.until)
		})
		if len(t.turns[other]) == 0 {
			delete(t.turns, other)
		}
	}
}
