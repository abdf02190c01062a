package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

// simulation runs the journals of some voters on one goroutine, with no clock or network. A seed
// chooses the order of their work, but Raft draws its election timeouts itself.
type simulation struct {
	t        *testing.T
	random   *rand.Rand
	machines []*simulatedMachine
	network  []func() // messages that are under way
	proposed int
	syncs    bool // some transactions are followed by a sync
	pending  []simulatedTxn
	// These transactions have been acknowledged, and these then synced.
	acknowledged, synced []catalog.Key
	undone               int // how often a journal has broken with errUndone
}

type simulatedMachine struct {
	id                ID
	disk              *waltest.Disk
	boot              uint64
	isolated          bool
	*simulatedProcess // nil while it is down
}

// simulatedProcess is a journal whose parts have no queues. Their work waits in the slices.
type simulatedProcess struct {
	*Journal
	writes  []write
	applies []committed
	syncDue bool
}

type simulatedTxn struct {
	key     catalog.Key
	on      *simulatedProcess
	term    uint64
	syncing bool // it has been applied, and waits to be durable
	*proposal
}

func newSimulation(t *testing.T, seed uint64, voters int) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, uint64(voters)))}
	names := catalog.New()
	names.Apply(history(0, 1)[0])
	first := image{Position: wal.Position{Index: 1, Term: 1}, catalog: names.Snapshot()}
	for i := range voters {
		first.members = append(first.members, Member{ID(fmt.Sprintf("%c/1", 'a'+i)), true})
	}
	for _, member := range first.members {
		m := &simulatedMachine{id: member.ID, disk: waltest.New(8 << 10), boot: guardedBoot + 1}
		contents := wal.Contents{Owner: string(m.id), State: raftpb.HardState{Term: 1, Commit: 1}, Snapshot: first.describe()}
		require.NoError(t, wal.Create(m.disk, contents, first.catalog.Encode))
		s.machines = append(s.machines, m)
		s.start(m)
	}
	return s
}

// load returns a machine's journal, which has yet to start.
func (s *simulation) load(m *simulatedMachine, lengthBefore uint64) *Journal {
	j := &Journal{id: m.id, health: newHealth()}
	var contents wal.Contents
	var err error
	j.storage, contents, err = openStorage(m.disk, m.id.Node(), j.health)
	require.NoError(s.t, err)
	require.NoError(s.t, j.load(contents, m.boot, lengthBefore))
	return j
}

func (s *simulation) start(m *simulatedMachine) {
	p := &simulatedProcess{Journal: s.load(m, 0)}
	p.writer = &writer{storage: p.storage, machine: p.machine, consensus: p.consensus}
	p.applier = &applier{storage: p.storage, machine: p.machine, consensus: p.consensus}
	p.syncer = &syncer{storage: p.storage, consensus: p.consensus}
	p.consensus.connect(outputs{
		write: func(w write) { p.writes = append(p.writes, w) },
		apply: func(work committed) { p.applies = append(p.applies, work) },
		sync:  func(chan struct{}) { p.syncDue = true },
		send:  func(to ID, request raftpb.Message) { s.send(m, p, s.machine(to), request) },
		askToSync: func(id ID) {
			s.transmit(m, s.machine(id), func(follower *simulatedProcess) { follower.syncDue = true })
		},
	})
	m.simulatedProcess = p
	p.consensus.start()
	p.write()
}

func (s *simulation) machine(id ID) *simulatedMachine {
	return s.machines[slices.IndexFunc(s.machines, func(m *simulatedMachine) bool { return m.id == id })]
}

// transmit has something arrive later, unless either end is isolated by then, or the process
// that it was sent to has ended.
func (s *simulation) transmit(from, to *simulatedMachine, arrive func(*simulatedProcess)) {
	if p := to.simulatedProcess; p != nil {
		s.network = append(s.network, func() {
			if !from.isolated && !to.isolated && to.simulatedProcess == p {
				arrive(p)
			}
		})
	}
}

func (s *simulation) send(from *simulatedMachine, caller *simulatedProcess, to *simulatedMachine, request raftpb.Message) {
	s.transmit(from, to, func(p *simulatedProcess) {
		var x exchange
		p.consensus.receive(request, caller.consensus.leadersLast(), &x)
		p.write()
		if p.Err() != nil {
			return
		}
		synced := p.consensus.syncedInTerm()
		s.transmit(to, from, func(*simulatedProcess) {
			caller.consensus.followerSynced(to.id, synced)
			caller.consensus.delivered(to.id, bootclock.Now(), &request, x.replies, x.guard)
		})
	})
}

func (p *simulatedProcess) write() {
	batch := p.writes
	p.writes = nil
	if p.writer.storeAll(batch) == nil {
		p.consensus.written(batch)
	}
}

// step is one tick of every clock, and some of the work that is waiting.
func (s *simulation) step() {
	for _, m := range s.machines {
		if m.simulatedProcess != nil {
			m.consensus.tick(0)
		}
	}
	for range 3 {
		sent := s.network
		s.network = nil
		for _, arrive := range sent {
			if s.oneIn(8) {
				s.network = append(s.network, arrive)
			} else {
				arrive()
			}
		}
		for _, m := range s.machines {
			if m.simulatedProcess != nil && !s.oneIn(4) {
				s.work(m)
			}
		}
	}
	waiting := s.pending
	s.pending = nil
	for _, txn := range waiting {
		s.settle(txn)
	}
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) work(m *simulatedMachine) {
	m.write()
	batch := m.applies
	m.applies = nil
	m.applier.process(batch)
	if m.syncDue && s.oneIn(3) {
		m.syncDue = false
		m.syncer.process(nil)
	}
	if errors.Is(m.Err(), errUndone) {
		s.undone++
		s.stop(m)
		s.start(m)
	}
	require.NoError(s.t, m.Err())
}

// propose has every master that believes that it leads make a directory.
func (s *simulation) propose() {
	for _, m := range s.leaders() {
		s.proposed++
		txn := history(s.proposed, s.proposed+1)[0]
		p := simulatedTxn{key: txn.Ops[0].Create.At, on: m.simulatedProcess, term: m.consensus.view().leading, proposal: newProposal()}
		m.consensus.propose(p.term, record{plainRecord, m.machine.changes(), mustEncode(s.t, txn)}.encode(), p.proposal)
		s.pending = append(s.pending, p)
	}
}

func (s *simulation) leaders() []*simulatedMachine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *simulatedMachine) bool {
		return m.simulatedProcess == nil || m.consensus.view().leading == 0
	})
}

// settle records the outcome of a wait, or leaves it pending.
func (s *simulation) settle(txn simulatedTxn) {
	switch {
	case !txn.isDone() && txn.on.health.stopped() == nil:
		s.pending = append(s.pending, txn)
	case !txn.isDone() || txn.result.Err != nil:
	case txn.syncing:
		s.synced = append(s.synced, txn.key)
	default:
		s.acknowledged = append(s.acknowledged, txn.key)
		if s.syncs && s.oneIn(6) {
			s.sync(txn)
		}
	}
}

// sync does as Term.Sync, after a transaction has been acknowledged.
func (s *simulation) sync(txn simulatedTxn) {
	if txn.on.consensus.leads(txn.term) {
		txn.syncing, txn.proposal = true, txn.on.consensus.whenDurable(txn.index)
		s.pending = append(s.pending, txn)
	}
}

func (s *simulation) kill(m *simulatedMachine) {
	if m.simulatedProcess != nil {
		m.health.stop()
		m.simulatedProcess = nil
	}
}

func (s *simulation) stop(m *simulatedMachine) {
	if p := m.simulatedProcess; p != nil {
		s.kill(m)
		require.NoError(s.t, p.closeLog())
	}
}

func (s *simulation) cutPower(m *simulatedMachine) {
	s.kill(m)
	tears := s.oneIn(2)
	m.disk = m.disk.PowerCut(func() bool { return tears && !s.oneIn(8) })
	m.boot++
}

// wouldBeGuarded reports whether a machine is guarded, or will be when it starts.
func (s *simulation) wouldBeGuarded(m *simulatedMachine) bool {
	contents, err := wal.Salvage(m.disk)
	require.NoError(s.t, err)
	return new(newGuard(contents, m.boot, 0)).isUp()
}

// until steps until a condition holds.
func (s *simulation) until(condition func() bool) {
	s.t.Helper()
	const maxSteps = 5000 // over three minutes of Raft's clock
	for steps := 0; !condition(); steps++ {
		require.Less(s.t, steps, maxSteps)
		s.step()
	}
}

// converge waits until a transaction has reached every running master, and returns the leader.
func (s *simulation) converge() (leader *simulatedMachine) {
	s.t.Helper()
	before := s.proposed
	s.until(func() bool {
		leaders := s.leaders()
		if len(leaders) != 1 {
			return false
		}
		if leader = leaders[0]; leader.Catalog().Get(inRoot(fmt.Sprint("dir-", s.proposed))) == nil || s.proposed == before {
			s.proposeIfIdle()
			return false
		}
		return !slices.ContainsFunc(s.machines, func(m *simulatedMachine) bool {
			return m.simulatedProcess != nil && !m.isolated && (m.machine.appliedIndex() != leader.Length() || m.isGuarded())
		})
	})
	return leader
}

func (s *simulation) proposeIfIdle() {
	if len(s.pending) == 0 {
		s.propose()
	}
}

// requireKept checks that the running masters agree, and have some directories.
func (s *simulation) requireKept(keys []catalog.Key) {
	s.t.Helper()
	leader := s.converge()
	for _, key := range keys {
		require.NotNil(s.t, leader.Catalog().Get(key), key)
	}
	for _, m := range s.machines {
		if m.simulatedProcess != nil && !m.isolated {
			require.Equal(s.t, entries(leader.Catalog()), entries(m.Catalog()))
		}
	}
}
