package locks

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// filesPerSweep bounds how many files are cleared of freed locks in one go.
const filesPerSweep = 512

// EndEpoch removes a node's waiting requests. It makes them again in its next epoch.
func (t *Table) EndEpoch(node block.NodeID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.cancelAll(node)
}

// RemoveNode frees the locks of a node that has gone, and may not know that. If it had
// very many, some of the requests that wait for them are granted only by Sweep.
func (t *Table) RemoveNode(node block.NodeID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.history.nodeLeft(node)
	if t.held.freeAll(node) {
		t.absences.begin(node)
	}
	delete(t.lost, node)
	t.sweep()
}

// Restore replaces the locks of a node that registers with those that it lists. It leaves
// out the locks that another node has taken while this one counted as dead, even if that
// node has freed them again, and returns how many owners have lost locks in that way.
// known is the latest point of the catalog that the node has heard of.
func (t *Table) Restore(node block.NodeID, listed []proto.Lock, known catalog.Position) (lostCount int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held.freeAll(node)
	missedGrants := t.absences.end(node, known)
	delete(t.lost, node)
	lost := map[proto.LockHolder]bool{}
	var purged []block.Ino // no waiting request may get these before the node has its locks back
	for _, lock := range listed {
		if t.held.purge(lock.File) {
			purged = append(purged, lock.File)
		}
		if _, taken := t.held.ranges.Conflict(lock); (taken || missedGrants || t.history.broken(lock)) && !lost[lock.Holder()] {
			lost[lock.Holder()] = true
			t.lost[node] = append(t.lost[node], lock.Holder())
		}
	}
	for _, lock := range listed {
		if !lost[lock.Holder()] {
			t.held.restore(lock)
		}
	}
	for _, file := range purged {
		t.changed(file)
	}
	t.sweep()
	return len(lost)
}

// Lost returns the locks that Restore left out, until ConfirmLost.
func (t *Table) Lost(node block.NodeID) []proto.LockHolder {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lost[node]
}

// ConfirmLost records that the caller knows which of its locks it has lost. Any call
// that follows the reply to its full report shows that. So Set does this too.
func (t *Table) ConfirmLost(caller sessions.Caller) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if caller.Check() == nil {
		t.confirmLost(caller.Node.ID)
	}
}

func (t *Table) confirmLost(node block.NodeID) {
	delete(t.lost, node)
	t.history.nodeReturned(node)
	t.absences.forgetEarlier(node)
}

// Sweep goes on with the work that RemoveNode and Restore have left, and reports whether
// there is more.
func (t *Table) Sweep() (more bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sweep()
}

func (t *Table) sweep() (more bool) {
	budget := filesPerSweep
	for len(t.held.freed) > 0 {
		for file := range t.held.freed[0].files {
			if budget == 0 {
				return true
			}
			budget--
			t.sweepFile(file)
		}
	}
	return false
}

// sweepFile removes a file's freed locks, and gives them to the requests that wait.
func (t *Table) sweepFile(file block.Ino) {
	if t.held.purge(file) {
		t.changed(file)
	}
}
