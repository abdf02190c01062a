// Package master is the authority on names, and the client that nodes use to
// reach it.
//
// The catalog is durable. All else here is soft state that nodes rebuild when
// they register: who holds which copies, which drafts are open, which files are
// locked, and who caches which directories.
//
// Invariants:
//   - Before an entry changes, no node has it cached, and until it has changed
//     no node may cache it. So a cached read is as good as asking.
//   - A node is told to delete a replica on disk only after the removal of its
//     version has been synced.
//
// Lock order: Master.mu, then the catalog's own. No call to a node, and no
// write to the journal, is made under Master.mu.
package master

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
)

// tick is how often the master syncs its journal and looks for dead nodes.
const tick = 200 * time.Millisecond

// Master serves the catalog.
type Master struct {
	endpoint *wire.Endpoint
	log      *slog.Logger
	catalog  *catalog.Catalog
	journal  *journal.Journal
	stop     context.CancelFunc
	workers  sync.WaitGroup
	// settled is closed once the nodes are back, or have had time to be.
	settled        chan struct{}
	collecting     sync.Mutex // one collect at a time; taken before mu
	tidying        sync.Mutex // likewise for tidyAll
	logSyncFailure sync.Once

	mu       sync.Mutex
	sessions map[block.NodeID]*session
	epochs   map[epoch]*session
	awaited  map[block.NodeID]string // known nodes yet to report since the start
	leases   map[block.Ino]map[*session]*lease
	changing map[catalog.Key]int
	claims   map[block.Ino][]*claim
	claimed  map[block.VersionID]int
	locks    lockTable
	waiters  map[block.Ino]chan struct{}
	holders  map[block.VersionID][]holding
	swarms   map[block.VersionID][]fetcher
	suspects []block.VersionID // may be garbage
	untidy   map[block.Ino]struct{}
}

// Start opens the catalog in a directory, and serves it on an endpoint.
func Start(dir string, self block.NodeID, endpoint *wire.Endpoint, log *slog.Logger) (*Master, error) {
	m := &Master{
		endpoint: endpoint,
		log:      log,
		catalog:  catalog.New(),
		settled:  make(chan struct{}),
		sessions: map[block.NodeID]*session{},
		epochs:   map[epoch]*session{},
		leases:   map[block.Ino]map[*session]*lease{},
		changing: map[catalog.Key]int{},
		claims:   map[block.Ino][]*claim{},
		claimed:  map[block.VersionID]int{},
		locks:    lockTable{},
		waiters:  map[block.Ino]chan struct{}{},
		holders:  map[block.VersionID][]holding{},
		swarms:   map[block.VersionID][]fetcher{},
		untidy:   map[block.Ino]struct{}{},
	}
	var err error
	if m.journal, err = journal.Open(dir, self, m.catalog, log); err != nil {
		return nil, err
	}
	m.awaited = m.catalog.Nodes()

	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.workers.Go(func() { m.recover(ctx) })
	m.workers.Go(func() { every(ctx, tick, m.endDeadSessions) })
	m.workers.Go(func() { every(ctx, tick, m.tidyAll) })
	m.workers.Go(func() { every(ctx, tick, m.collectOrLog) })

	registerCall.Handle(endpoint, m.register)
	serve(m, heartbeatCall, m.heartbeat)
	serve(m, leaveCall, m.leave)
	serve(m, lookupCall, m.lookup)
	serve(m, listCall, m.list)
	serve(m, changeCall, m.change)
	serve(m, claimCall, m.claim)
	serve(m, watchClaimsCall, m.watchClaims)
	serve(m, prepareCall, m.prepare)
	serve(m, settleCall, m.settle)
	serve(m, lockCall, m.lock)
	serve(m, testLockCall, m.testLock)
	serve(m, locateCall, m.locate)
	serve(m, watchCall, m.watch)
	serve(m, joinSwarmCall, m.joinSwarm)
	serve(m, leaveSwarmCall, m.leaveSwarm)
	serve(m, awaitPinsCall, m.awaitPins)
	serve(m, placeCall, m.place)
	serve(m, tidyCall, m.tidyNow)
	serve(m, syncCall, m.sync)
	serve(m, statusCall, m.status)
	return m, nil
}

// Close stops the master. Close its endpoint first.
func (m *Master) Close() error {
	m.stop()
	m.workers.Wait()
	return m.journal.Close()
}

// serve runs a handler for registered callers. The handler is entered with
// m.mu held, and must return with it held.
func serve[Req, Rep any](m *Master, call method[Req, Rep], handle func(*session, Req) (Rep, error)) {
	call.Handle(m.endpoint, func(req from[Req]) (reply Rep, err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		caller := m.epochs[req.Epoch]
		if caller == nil {
			return reply, block.ErrUnregistered
		}
		return handle(caller, req.Body)
	})
}

// unlocked runs something slow without m.mu.
func (m *Master) unlocked(slow func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	slow()
}

func every(ctx context.Context, interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			work()
		}
	}
}
