// Package store keeps one node's copies: their files, tiers, budgets and order of
// eviction. It knows nothing of names, and does not use the network.
//
// A copy is a file that holds a version's bytes and nothing else, so that the kernel can
// serve it directly. Its size and checksums come from the caller. A Writer makes a copy,
// which is called a draft until it is sealed, and a Reader opens one.
//
// A Store only joins the packages under store/internal. Most of its operations ask the
// index what to do, do that on a volume, and tell the index what came of it.
//
//	index        decides: which copies there are, budgets, pins, eviction, quarantine; no I/O
//	volume       does I/O: the files of one disk or tmpfs; no policy
//	layout       the names and sizes of files, which those two share
//	checksum     sums and checks the bytes of a file
//	disks        opens disks, and takes them out of service while they fail
//	passthrough  charges for the drafts that the kernel writes, and stops them
//	kept         drafts that outlive their node, for recovery
//	aside        files that are set aside for a person
//	pagelock     holds replicas on disk in memory too
//
// Invariants:
//   - The bytes of a sealed version never change. Its file may grow, when a later version
//     extends it, but never while the kernel serves it.
//   - A file that is open is never evicted, and counts until it is closed.
//   - A replica on disk is deleted only by Drop or DropQuarantined, or for another that
//     takes its place. A disk that fails is left as it is.
//   - No I/O is done under a lock that covers the store. So Usage, Problems, Capacity,
//     Evicted, Changes, All and State never wait for a disk.
//
// Lock order: a Writer's or Reader's, a passthrough.Monitor's or aside.Dirs', the index's,
// and last those that are never held while another is taken.
package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/disks"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/pagelock"
)

// Config says where a store keeps its copies, and for whom.
type Config struct {
	Cluster block.ClusterID
	Node    block.NodeID
	Memory  int64
	Disks   []Disk
	// State is the node's own directory, which it has locked. The store records its
	// disks there, and leaves room on that filesystem for the catalog.
	State string
	Log   *slog.Logger
}

// Store is one node's copies. It has no lock: each of its parts guards its own state.
type Store struct {
	log      *slog.Logger
	index    *index.Index
	memory   *memoryTier
	disks    []Disk
	deleter  *deleter
	verifier *verifier
	pages    *pagelock.Locker[*index.File]
	prefixes prefixSizes

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open prepares the memory tier, and finds the copies on the disks. It does
// without a disk that is missing or failing, until that works again.
func Open(cfg Config) (*Store, error) {
	opener, err := disks.NewOpener(disks.Owner{Cluster: cfg.Cluster, Node: cfg.Node}, cfg.State, cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Store{log: cfg.Log, disks: cfg.Disks, pages: pagelock.New[*index.File]()}
	s.index = index.New(index.Config{Memory: cfg.Memory, Disks: budgetsOf(cfg.Disks), OnResidency: s.pages.Notify})
	s.deleter = &deleter{s.index, cfg.Log}
	s.verifier = &verifier{index: s.index, deleter: s.deleter, log: cfg.Log}
	if s.memory, err = openMemoryTier(s.index, s.deleter, cfg.Node, cfg.Memory); err != nil {
		return nil, err
	}
	watchers, err := s.attachDisks(opener)
	if err != nil {
		return nil, errors.Join(err, s.closeVolumes())
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	for _, watcher := range watchers {
		s.background.Go(func() { watcher.Run(ctx) })
	}
	s.background.Go(func() { s.maintainMemory(ctx) })
	s.background.Go(func() { s.pages.Run(ctx, residentFiles{s.index}) })
	return s, nil
}

// Close gives up the memory tier and unlocks the disks.
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	return s.closeVolumes()
}

func (s *Store) closeVolumes() (err error) {
	s.deleter.awaitAll()
	for _, a := range s.attachments() {
		err = errors.Join(err, a.close())
	}
	return err
}

// attachments returns the volumes of the memory tier, and the disks in service.
func (s *Store) attachments() []*attachment { return append(s.memory.all(), s.disksInService()...) }
