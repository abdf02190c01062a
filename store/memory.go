package store

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/disks"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/pagelock"
	"github.com/blockfs/blockfs/store/internal/passthrough"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// memoryTier is the volumes that share the memory budget.
type memoryTier struct {
	shared *attachment // for every draft that does not get a tmpfs from the pool
	pool   *tmpfsPool
}

// openMemoryTier mounts a tmpfs. For a user who may not do that, it makes a directory in
// /dev/shm, and the pool stays empty.
func openMemoryTier(x *index.Index, del *deleter, node block.NodeID, budget int64) (*memoryTier, error) {
	attachMemory := func(files *volume.Volume) *attachment {
		return attach(x, del, files, passthrough.Filesystem{}, x.NewMemoryVolume)
	}
	ceiling, poolLimit := index.MemoryCeiling(budget), index.MaxMemoryPassthrough
	// The index limits the node's own writes to the shared volume. Its size only has to exceed what
	// the index allows: the ceiling, and one more draft as large as the budget.
	shared, _, err := volume.MountTmpfs(ceiling + budget)
	if err != nil {
		poolLimit = 0
		if shared, err = volume.OpenSharedMemory("blockfs-" + string(node)); err != nil {
			return nil, err
		}
	}
	pool := &tmpfsPool{limit: poolLimit, mount: func() (*attachment, error) {
		files, _, err := volume.MountTmpfs(ceiling)
		if err != nil {
			return nil, err
		}
		files.TestLeases()
		return attachMemory(files), nil
	}}
	return &memoryTier{attachMemory(shared), pool}, nil
}

func (m *memoryTier) all() []*attachment { return append(m.pool.all(), m.shared) }

// maintainMemory does for the memory tier the periodic work that each disk's watcher asks for.
func (s *Store) maintainMemory(ctx context.Context) {
	ticks := time.NewTicker(disks.CheckInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		for _, a := range s.memory.all() {
			s.freeSpace(a)
		}
	}
}

// MemoryProbe says what kind of memory tier a store would have.
type MemoryProbe struct {
	SharedDir string // the directory that it would be in, or "" if it would have a tmpfs of its own
	HugePages bool
}

// ProbeMemory finds that out, and keeps nothing.
func ProbeMemory(budget int64) MemoryProbe {
	trial, hugePages, err := volume.MountTmpfs(index.MemoryCeiling(budget))
	if err != nil {
		return MemoryProbe{SharedDir: volume.SharedMemory}
	}
	_ = trial.Close()
	return MemoryProbe{HugePages: hugePages}
}

// residentFiles is the pagelock.Source of the replicas on disk that count as in memory too.
type residentFiles struct {
	index *index.Index
}

func (r residentFiles) Resident(f *index.File) (pagelock.File, bool) {
	found, ok := r.index.Resident(f)
	if !ok {
		return pagelock.File{}, false
	}
	return pagelock.File{Path: attachmentOf(f.Volume()).pathOf(found.Name), OwnPages: found.OwnPages, InUse: found.InUse}, true
}

func (r residentFiles) Confirm(f *index.File, locked bool) bool {
	return r.index.ConfirmResident(f, locked)
}
