package master

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
)

// tick is how often the master syncs its journal and looks for work.
const tick = 200 * time.Millisecond

// Master serves the catalog for one term.
type Master struct {
	id       uint64 // random, so that a node can tell one term from the next
	self     block.NodeID
	endpoint *wire.Endpoint
	log      *slog.Logger
	roster   *roster
	catalog  *catalog.Catalog
	term     *journal.Term
	life     context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	// These are taken before mu.
	collecting, tidying, enrolling sync.Mutex
	overviewing, searching         chan struct{} // see inTurn

	mu sync.Mutex
	takeover
	repairs
	overviews overviews // changed only in an overviewing turn

	// The catalog.
	durable  catalog.Mark // the latest point known to be synced
	outdated bool         // a node has known a later catalog, so nobody is served

	// Nodes.
	sessions   map[block.NodeID]*session
	epochs     map[proto.Epoch]*session
	departed   []*session    // have ended, and still have holdings to remove
	draining   int           // how many sessions are being drained
	membership uint64        // counts the starts and ends of sessions and drains
	cutOff     time.Duration // see handOverIfCutOff

	// Names.
	leases   map[block.Ino]map[*session]*lease // by directory
	changing map[catalog.Key]int               // how many operations are under way on each key
	claims   map[block.Ino][]*claim            // by file
	turns    turns
	waiters  map[block.Ino]chan struct{} // see await
	untidy   map[block.Ino]struct{}      // files that may need tidying

	// File locks.
	locks       proto.LockTable
	lockQueue   lockQueue
	lockHistory lockHistory
	absences    absences

	// Versions.
	holders    holders
	claimed    map[block.VersionID]int // how many claims keep each from being garbage
	swarms     map[block.VersionID][]fetcher
	garbage    []block.VersionID // to be dropped after the next sync
	prepared   uint64            // counts new versions
	purge      purge
	pinReviews pinReviews
	awayCopies awayCopies

	replacements replacements
}

func newMaster(term *journal.Term, cfg Config, roster *roster) *Master {
	m := &Master{
		id:       rand.Uint64(),
		self:     cfg.Node,
		endpoint: cfg.Endpoint,
		log:      cfg.Log,
		roster:   roster,
		catalog:  term.Catalog(),
		term:     term,
		takeover: newTakeover(term.Catalog().Nodes()),
		repairs:  repairs{needs: map[block.VersionID]*need{}},
		sessions: map[block.NodeID]*session{},
		epochs:   map[proto.Epoch]*session{},
		leases:   map[block.Ino]map[*session]*lease{},
		changing: map[catalog.Key]int{},
		claims:   map[block.Ino][]*claim{},
		claimed:  map[block.VersionID]int{},
		turns:    turns{},
		waiters:  map[block.Ino]chan struct{}{},
		holders:  newHolders(),
		swarms:   map[block.VersionID][]fetcher{},
		untidy:   map[block.Ino]struct{}{},

		locks:       proto.LockTable{},
		lockQueue:   newLockQueue(),
		lockHistory: newLockHistory(),
		absences:    newAbsences(term.Catalog()),

		overviewing: make(chan struct{}, 1),
		searching:   make(chan struct{}, 1),

		replacements: newReplacements(term.Catalog()),
	}
	m.life, m.stop = context.WithCancel(context.Background())
	m.workers.Go(m.takeOver)
	for _, work := range []func(){m.endDeadSessions, m.clearDeparted, m.tidyAll, m.removeExpired, m.collectGarbage, m.repair, m.syncReplacements, m.enrolMasters, m.handOverIfCutOff} {
		m.workers.Go(func() {
			for worker.Sleep(m.life, tick) {
				work()
			}
		})
	}
	return m
}

func (m *Master) close() {
	m.mu.Lock()
	m.depose()
	m.mu.Unlock()
	m.workers.Wait()
}

// depose ends the term for all who call from now on. It needs m.mu.
func (m *Master) depose() {
	m.stop()
	m.endEpochs()
}
