// Package index holds all that the store decides: which copies there are, what they
// count for, which are pinned, which go first when room is short, and where a new one
// is put. It does no I/O. A method that makes files unnecessary returns Deletions,
// and its caller must carry them out.
//
// Words:
//   - A File is one inode. Versions that extend one another share it, by hard links.
//   - A copy is one version's name for a File. It is listed if the index offers it to
//     readers and reports it to the master.
//   - A Draft is a copy that is being written. Sealing it lists it.
//   - A File's charge is what it counts for in a budget. What a draft takes beyond
//     that, until it is sealed, is staged.
//   - A passthrough draft is one that the kernel writes, without the node seeing the writes.
//   - To pin a copy is to exempt it from eviction.
//   - An RDD is one of Spark's data sets, whose partitions are blocks.
//   - A resident File is a replica on disk that also counts against the memory budget.
//
// Invariants:
//   - A File with a user (a reader, a draft or an entry in quarantine) is never
//     evicted, and keeps its charge until its last user has gone.
//   - A File is never extended while the kernel serves it to a reader.
//   - A replica on disk is deleted only when it is dropped, or when another replica of
//     its version is sealed. Nothing is deleted from a disk that is out of service.
//   - No deletion hits a file that took its name after the deletion was decided.
//
// The state is in parts that know nothing of the Index, whose methods keep them in step:
//
//	copyTable   the listed copies, and what the master has yet to hear of them
//	diskTable   which disks are in service, and which of them takes a new draft
//	account     one budget, with the queues that files are evicted from
//	quarantine  the replicas on disk that are not listed
//	trash       the files that are being deleted or renamed
//
// One mutex guards everything, because a change to a copy must reach the budgets, the
// eviction order and the report together. The exported methods of Index take it, and
// the unexported functions need it. Only Device.Hung and Config.OnResidency are called
// with it held. No method waits for a disk, except BeginRename and BeginSetAside, which
// wait without the mutex for the other work on one name.
package index

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// Config gives an index its budgets.
type Config struct {
	Memory int64
	// Disks has each disk's budget, or 0 for whatever its filesystem has free.
	// Methods name a disk by its position here.
	Disks []int64
	// OnResidency is told when a file becomes resident, stops being so, or is trimmed.
	// It must neither block nor call the index.
	OnResidency func(file *File, resident bool, charge int64)
}

// Index is the state of one node's copies.
type Index struct {
	onResidency     func(*File, bool, int64)
	created         time.Time
	droppedReplicas atomic.Uint64

	mu         sync.Mutex
	memory     *account
	disks      diskTable
	copies     copyTable
	prefetched map[block.VersionID]entry
	quarantine quarantine
	trash      trash
	evicted    block.Evictions
	lastTemp   layout.Variant
}

// New returns an index with no copies, and with no disk in service.
func New(cfg Config) *Index {
	x := &Index{
		onResidency: cfg.OnResidency,
		created:     time.Now(),
		memory:      newMemoryAccount(cfg.Memory),
		disks:       newDiskTable(cfg.Disks),
		copies:      newCopyTable(),
		prefetched:  map[block.VersionID]entry{},
		quarantine:  quarantine{},
	}
	x.trash.init(&x.mu)
	return x
}

// Versions returns the versions that have a listed copy, in no order.
func (x *Index) Versions() []block.VersionID {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.AppendSeq(make([]block.VersionID, 0, len(x.copies.entries)), maps.Keys(x.copies.entries))
}

// Drop deletes the copies of these versions, except those whose drafts are still open.
func (x *Index) Drop(ids ...block.VersionID) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range ids {
		if e, ok := x.copies.entries[id]; ok && !e.draftOpen {
			x.discard(id)
		}
	}
	return x.trash.take()
}

// DropCached deletes the cached copies of these versions.
func (x *Index) DropCached(ids ...block.VersionID) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range ids {
		if e, ok := x.copies.entries[id]; ok && e.file.role == block.Cached {
			x.discard(id)
		}
	}
	return x.trash.take()
}

// unlist takes a copy out of the index, and leaves its file on its volume.
func (x *Index) unlist(id block.VersionID) {
	x.freeIfUnused(x.copies.remove(id))
}

// discard takes a copy out of the index, and has its file deleted.
func (x *Index) discard(id block.VersionID) {
	x.trash.add(x.copies.entries[id].location(id))
	x.unlist(id)
}
