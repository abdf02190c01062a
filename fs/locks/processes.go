package locks

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/master/proto"
)

// OwnersOf returns the ids of the owners for which a thread's process has asked for fcntl locks.
// The processes outside the node's PID namespace all count as one.
func (t *Table) OwnersOf(thread proc.Thread) []uint64 {
	if t.files.Load() == 0 {
		return nil
	}
	process := t.threads.Of(thread)
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.processes.owners[process]))
}

// processOwners relates the owners of fcntl locks to the processes that last asked for them. Table.mu guards it.
type processOwners struct {
	owners  map[proc.Thread]map[uint64]struct{}
	process map[proto.LockOwner]proc.Thread
}

func newProcessOwners() processOwners {
	return processOwners{owners: map[proc.Thread]map[uint64]struct{}{}, process: map[proto.LockOwner]proc.Thread{}}
}

func (p processOwners) add(process proc.Thread, owner proto.LockOwner) {
	if owner.Flock {
		return
	}
	p.remove(owner)
	if p.owners[process] == nil {
		p.owners[process] = map[uint64]struct{}{}
	}
	p.owners[process][owner.ID], p.process[owner] = struct{}{}, process
}

func (p processOwners) remove(owner proto.LockOwner) {
	process, known := p.process[owner]
	if !known {
		return
	}
	delete(p.process, owner)
	if delete(p.owners[process], owner.ID); len(p.owners[process]) == 0 {
		delete(p.owners, process)
	}
}
