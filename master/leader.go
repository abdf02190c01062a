package master

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/replacements"
	"github.com/blockfs/blockfs/master/reports"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
	"github.com/blockfs/blockfs/master/swarms"
)

// Leader serves the catalog for one term. It only builds the tables and parts, starts their
// workers and stops them. No table or part refers back to it.
type Leader struct {
	id       uint64 // random, so that a node can tell one term from the next
	term     *term
	journal  *journal.Term
	sessions *sessions.Table

	// The parts that answer calls or have workers.
	registrar     *registrar
	heartbeats    *heartbeats
	liveness      *liveness
	retirer       *retirer
	takeover      *takeover
	masters       *masterGroup
	committer     *committer
	reader        *reader
	editor        *editor
	claimer       *claimer
	publisher     *publisher
	putter        *putter
	reserver      *reserver
	locker        *locker
	locator       *locator
	placer        *placer
	pinner        *pinner
	cleaner       *cleaner
	collector     *collector
	replicaSyncer *replicaSyncer
	syncWaits     *syncWaiter
	repairer      *repairer
	drainer       *drainer
	status        *statusServer
}

// newLeader makes the tables, and then each part from the tables and parts above it.
func newLeader(cfg Config, gossip *gossipView, names *catalog.Catalog, j *journal.Term) *Leader {
	t := newTerm(cfg, names)
	var (
		sessions     = sessions.New(t.ctx)
		leases       = leases.New()
		reservations = reservations.New()
		claims       = claims.New()
		locks        = locks.New(slices.Collect(maps.Keys(names.Nodes())), names.Absences())
		locations    = locations.New()
		needs        = repair.New()
		drains       = drains.New()
		cleanup      = cleanup.New()
		replacements = inheritedReplacements(names)
		swarms       = swarms.New()
		waiters      = fileWaiters{}
	)
	l := &Leader{id: rand.Uint64(), term: t, journal: j, sessions: sessions}

	// The journal.
	epochs := &epochEnder{sessions: sessions, locks: locks}
	l.committer = &committer{term: t, journal: j, epochs: epochs}
	l.masters = &masterGroup{term: t, journal: j, sessions: sessions, drains: drains, checked: checkTimes{}}

	// Copies.
	l.collector = &collector{term: t, claims: claims, locations: locations, reservations: reservations, committer: l.committer}
	l.pinner = &pinner{term: t, locations: locations}
	l.placer = &placer{term: t, sessions: sessions, locations: locations, drains: drains}
	replication := &replication{term: t, sessions: sessions, locations: locations, drains: drains, needs: needs, collector: l.collector}
	copies := &copyTracker{
		term: t, locations: locations, cleanup: cleanup, reservations: reservations, collector: l.collector, pinner: l.pinner, replication: replication,
	}

	// Changes to the catalog.
	revoker := &revoker{term: t, sessions: sessions, leases: leases, epochs: epochs}
	l.reserver = &reserver{
		term: t, sessions: sessions, leases: leases, reservations: reservations, drains: drains, revoker: revoker, journalFull: j.Full,
	}
	observer := &observer{catalog: names, sessions: sessions, claims: claims, locations: locations, replacements: replacements}
	changer := &changer{
		term: t, waiters: waiters, revoker: revoker, reserver: l.reserver,
		committer: l.committer, observer: observer, collector: l.collector, replication: replication, pinner: l.pinner,
	}
	l.cleaner = &cleaner{term: t, claims: claims, locations: locations, queue: cleanup, changer: changer}

	// Replaced files.
	reverter := &reverter{term: t, sessions: sessions, locations: locations, changer: changer, replication: replication, pinner: l.pinner}
	l.replicaSyncer = &replicaSyncer{
		term: t, sessions: sessions, claims: claims, locations: locations, replacements: replacements,
		observer: observer, changer: changer, reverter: reverter, queues: syncQueues{},
	}
	l.syncWaits = &syncWaiter{term: t, locations: locations, replacements: replacements, observer: observer, replicaSyncer: l.replicaSyncer}

	// Reads, puts and locks.
	describer := &describer{catalog: names, leases: leases, claims: claims, locations: locations, reserver: l.reserver}
	drafts := &draftChecker{term: t, sessions: sessions, claims: claims, waiters: waiters}
	keeper := &claimKeeper{term: t, claims: claims, locks: locks, cleanup: cleanup, waiters: waiters, collector: l.collector}
	l.reader = &reader{
		term: t, claims: claims, reservations: reservations, waiters: waiters, describer: describer, drafts: drafts, reserver: l.reserver,
	}
	l.locator = &locator{term: t, sessions: sessions, locations: locations, swarms: swarms, cleaner: l.cleaner, syncWaits: l.syncWaits}
	l.editor = &editor{
		term: t, claims: claims, waiters: waiters, changer: changer, describer: describer, syncWaits: l.syncWaits, reserver: l.reserver,
	}
	l.claimer = &claimer{
		term: t, claims: claims, leases: leases, drains: drains, cleanup: cleanup, waiters: waiters,
		keeper: keeper, changer: changer, describer: describer, drafts: drafts, placer: l.placer, reserver: l.reserver,
	}
	l.publisher = &publisher{
		term: t, sessions: sessions, claims: claims, locations: locations, drains: drains, cleanup: cleanup, waiters: waiters,
		keeper: keeper, changer: changer, describer: describer, drafts: drafts, collector: l.collector, cleaner: l.cleaner,
	}
	l.putter = &putter{
		term: t, leases: leases,
		keeper: keeper, changer: changer, describer: describer, claimer: l.claimer, publisher: l.publisher, cleaner: l.cleaner,
	}
	l.locker = &locker{term: t, locks: locks, claims: claims, keeper: keeper, committer: l.committer}

	// Repair.
	tasks := &repairTasks{
		term: t, sessions: sessions, locations: locations, drains: drains,
		epochs: epochs, replication: replication, queues: nodeQueues[repairTask]{},
	}
	l.repairer = &repairer{term: t, sessions: sessions, needs: needs, replication: replication, placer: l.placer, tasks: tasks}
	l.drainer = &drainer{
		term: t, sessions: sessions, claims: claims, locations: locations, drains: drains, needs: needs, reservations: reservations,
		replication: replication, masters: l.masters,
	}

	// Nodes.
	l.takeover = &takeover{term: t, gossip: gossip, sessions: sessions, needs: needs, cleaner: l.cleaner, awaited: names.Nodes()}
	l.liveness = &liveness{
		term: t, sessions: sessions, leases: leases, locks: locks, locations: locations, swarms: swarms, cleanup: cleanup, reservations: reservations,
		epochs: epochs, keeper: keeper, copies: copies, pinner: l.pinner, replication: replication,
	}
	l.registrar = &registrar{
		term: t, termID: l.id, sessions: sessions, leases: leases, locks: locks, locations: locations, swarms: swarms, reservations: reservations,
		epochs: epochs, committer: l.committer, keeper: keeper, liveness: l.liveness, masters: l.masters,
		duplicates: &duplicateChecker{term: t, sessions: sessions},
	}
	l.heartbeats = &heartbeats{
		term: t, locations: locations, locks: locks, reservations: reservations, reserver: l.reserver, sinceQuorum: j.SinceQuorum,
		epochs: epochs, committer: l.committer, copies: copies, pinner: l.pinner, replication: replication, takeover: l.takeover,
	}
	l.retirer = &retirer{
		term: t, sessions: sessions, locations: locations, drains: drains,
		epochs: epochs, committer: l.committer, liveness: l.liveness, masters: l.masters, repairer: l.repairer,
	}

	// Reports.
	reporter := reports.New(names, &inspector{term: t, sessions: sessions, locations: locations, replication: replication})
	l.status = &statusServer{term: t, sessions: sessions, locations: locations, drains: drains, needs: needs, masters: l.masters, reporter: reporter}
	return l
}

// inheritedReplacements returns a table with the replacements that the last term left unsynced.
func inheritedReplacements(names *catalog.Catalog) *replacements.Table {
	table := replacements.New()
	for _, f := range names.Fallbacks() {
		table.Inherit(f.Entry.Version.ID, names.Get(catalog.Self(f.File)).Version.ID)
	}
	return table
}

// start begins the takeover and the periodic work. Each job has a goroutine of its own, so
// that a slow one holds up no other.
func (l *Leader) start() {
	l.term.workers.Go(func() { l.takeover.run(l.id, l.journal.Predecessor) })
	for _, job := range []func(){
		l.liveness.tick, l.liveness.sweep, l.reserver.tick,
		l.cleaner.cleanQueued, l.cleaner.removeExpired, l.collector.tick, l.replicaSyncer.tick,
		l.repairer.tick, l.drainer.tick,
		l.masters.addMasters, l.masters.handOverIfCutOff,
	} {
		l.term.everyTick(job)
	}
}

// close ends the term, and waits for its workers.
func (l *Leader) close() {
	l.committer.endTerm()
	l.term.workers.Wait()
}
