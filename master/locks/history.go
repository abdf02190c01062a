package locks

import (
	"math"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// The history has the latest grants on between one and two times maxHistoryFiles
// files, and up to maxGrantsPerFile different grants on each.
const maxHistoryFiles, maxGrantsPerFile = 1 << 13, 32

// stillPresent is the value in history.left of a node whose locks have not been freed.
const stillPresent = math.MaxUint64

// history decides whether a node that comes back may keep its locks. They were freed
// when it counted as dead, and it may keep those that no other node can have had
// meanwhile, however briefly. Where the history no longer reaches, the lock is lost.
type history struct {
	count uint64 // numbers the grants of this term
	// left has the count at which each node's locks were freed, or stillPresent. A node
	// that is not listed has been away since the term began.
	left          map[block.NodeID]uint64
	recent, older map[block.Ino]*fileGrants // when recent is full, it replaces older
	recentSince   uint64                    // the count at which recent was begun
	forgotten     uint64                    // grants up to this number may be in neither map
}

type fileGrants struct {
	grants    []numberedGrant // oldest first
	forgotten uint64          // the number of the latest grant that was dropped
}

type numberedGrant struct {
	lock   proto.Lock
	number uint64
}

func newHistory() history {
	return history{left: map[block.NodeID]uint64{}, recent: map[block.Ino]*fileGrants{}}
}

// granted records that a node is being told that it has a lock.
func (h *history) granted(lock proto.Lock) {
	f := h.recent[lock.File]
	if f == nil {
		if len(h.recent) == maxHistoryFiles {
			h.older, h.recent = h.recent, map[block.Ino]*fileGrants{}
			h.forgotten, h.recentSince = h.recentSince, h.count
		}
		f = &fileGrants{}
		h.recent[lock.File] = f
	}
	h.count++
	lock = lock.Anonymous()
	f.grants = slices.DeleteFunc(f.grants, func(g numberedGrant) bool { return g.lock == lock })
	if len(f.grants) == maxGrantsPerFile {
		f.forgotten = f.grants[0].number
		f.grants = slices.Delete(f.grants, 0, 1)
	}
	f.grants = append(f.grants, numberedGrant{lock, h.count})
}

// nodeLeft records that a node's locks have been freed without its knowledge.
func (h *history) nodeLeft(node block.NodeID) {
	if h.left[node] == stillPresent {
		h.left[node] = h.count
	}
}

// nodeReturned records that a node knows which of its locks it has lost.
func (h *history) nodeReturned(node block.NodeID) { h.left[node] = stillPresent }

// broken reports whether a conflicting lock may have been granted since a lock's node left.
func (h *history) broken(held proto.Lock) bool {
	left := h.left[held.Owner.Node]
	conflicts := func(g numberedGrant) bool {
		return g.number > left && g.lock.Owner.Node != held.Owner.Node && g.lock.Conflicts(held)
	}
	for _, f := range []*fileGrants{h.recent[held.File], h.older[held.File]} {
		if f != nil && (f.forgotten > left || slices.ContainsFunc(f.grants, conflicts)) {
			return true
		}
	}
	return h.forgotten > left
}
