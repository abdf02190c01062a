// Package store keeps one node's copies: their files, tiers, budgets and order
// of eviction. It knows nothing of names, and does not use the network.
//
// A copy is a file that holds a version's bytes and nothing else, so that the
// kernel can serve it directly. Its size and checksums come from the caller.
//
// Invariants:
//   - The bytes of a sealed version never change. Its file may grow, when a
//     later version extends it, but never while the kernel serves it.
//   - A file that is open is never evicted, and counts until it is closed.
//   - A replica on disk is deleted only by Drop or DropQuarantined, or for another
//     that takes its place. A disk that fails is left as it is.
//   - No call to a filesystem is made under Store.mu. Usage, Problems, Capacity,
//     Evicted, Changes, All and State take only that, so they never wait for a disk.
//
// Lock order: Writer.mu, loans.mu, then Store.mu.
package store

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/blockfs/blockfs/internal/block"
)

// Config says where a store keeps its copies, and for whom.
type Config struct {
	Cluster block.ClusterID
	Node    block.NodeID
	Memory  int64
	Disks   []Disk
	// State is the node's own directory, which it has locked. The store notes its
	// disks there, and leaves room on that filesystem for the catalog.
	State string
	Log   *slog.Logger
}

// Store is one node's copies.
type Store struct {
	log       *slog.Logger
	owner     owner
	roster    roster
	memory    *volume
	disks     []*disk
	watchers  sync.WaitGroup
	stop      context.CancelFunc
	verifying singleflight.Group
	residents *residents
	changed   chan struct{}
	lanes     lanes
	opened    time.Time
	evictions atomic.Uint64

	mu        sync.Mutex
	volumes   []*volume // memory, then the disks that are in service
	copies    map[block.VersionID]stored
	shelf     map[block.VersionID][]stored
	prefixes  map[*os.File]int64        // the sizes of drafts that are shorter than their files
	overlong  map[block.VersionID]int64 // and of such copies, until they are trimmed
	clock     uint64                    // orders uses
	lastTemp  uint32
	trash     []place
	doomed    map[place]int // in the trash, or being deleted
	deletions map[*deletion]struct{}
	renaming  map[place]bool // see renameUnlocked; true once thrown away
	nameFreed sync.Cond      // doomed or renaming has shrunk
	report    report
	evicted   block.Evictions
}

// Open prepares the memory tier, and finds the copies on the disks. It does
// without a disk that is missing or failing, until that works again.
func Open(cfg Config) (*Store, error) {
	s := &Store{
		log:       cfg.Log,
		owner:     owner{cfg.Cluster, cfg.Node},
		roster:    roster{dir: cfg.State},
		shelf:     map[block.VersionID][]stored{},
		doomed:    map[place]int{},
		changed:   make(chan struct{}, 1),
		copies:    map[block.VersionID]stored{},
		prefixes:  map[*os.File]int64{},
		overlong:  map[block.VersionID]int64{},
		deletions: map[*deletion]struct{}{},
		renaming:  map[place]bool{},
		opened:    time.Now(),
		report:    report{before: map[block.VersionID]block.Copy{}},
	}
	s.nameFreed.L, s.lanes.store = &s.mu, s
	err := s.roster.load()
	if err != nil {
		return nil, err
	}
	if s.memory, err = s.openMemory(cfg.Node, cfg.Memory); err != nil {
		return nil, err
	}
	s.volumes = []*volume{s.memory}
	s.residents = startResidents(s)
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	for _, disk := range cfg.Disks {
		if err := s.addDisk(disk); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	for _, d := range s.disks {
		s.watchers.Go(func() { s.watch(ctx, d) })
	}
	s.watchers.Go(func() { s.watchMemory(ctx) })
	return s, nil
}

// Close gives up the memory tier and unlocks the disks.
func (s *Store) Close() error {
	s.stop()
	s.watchers.Wait()
	s.residents.stop()
	s.mu.Lock()
	volumes, deletions := slices.Clone(s.volumes), slices.Collect(maps.Keys(s.deletions))
	s.mu.Unlock()
	awaitAll(deletions)
	err := s.lanes.close()
	for _, v := range volumes {
		err = errors.Join(err, v.close())
	}
	return err
}

// Versions lists those that the store has a copy of, in order.
func (s *Store) Versions() []block.VersionID {
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.copies))
	s.mu.Unlock()
	slices.Sort(ids)
	return ids
}
