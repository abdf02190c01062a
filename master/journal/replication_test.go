package journal

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

func TestMastersAddedAfterASnapshotOutliveTheFounder(t *testing.T) {
	g := newCluster(t)
	a, stopA := g.open("a")
	first := g.leader(a)
	applyAll(t, first, history(0, 20))
	compact(t, a)
	b, _ := g.open("b")
	c, _ := g.open("c")
	g.enrol(a, b, c)
	stopA()

	second := g.leader(b, c)
	require.Equal(t, entriesAfter(20), entries(second.Catalog()))
	require.ErrorIs(t, first.Apply(history(20, 21)[0]).Err, block.ErrUnreachable)
	require.True(t, first.Over())
}

// withLearner returns a leader with some history, and a member without a vote, which the
// leader reaches at the address that route returns.
func (g *cluster) withLearner(route func(addr string) string) (*Term, *Journal, func()) {
	a, _ := g.open("a")
	b, stopB := g.open("b")
	addr, _ := g.locate("b")
	g.addrs.Store(block.NodeID("b"), route(addr))
	term := g.leader(a)
	applyAll(g.t, term, history(0, 5))
	require.NoError(g.t, term.Add(Member{ID: b.ID()}))
	g.awaitHistory(5, b)
	g.eventually(func() bool { return term.Follows(b.ID()) })
	return term, b, stopB
}

func directly(addr string) string { return addr }

func TestInstalledSnapshotIsNoReasonForAnother(t *testing.T) {
	_, b, _ := newCluster(t).withLearner(directly)
	c := newCompactor(b.storage, b.machine, b.consensus, quiet)
	c.every = 1
	require.False(t, c.isDue())
}

func TestOnlyVoterSyncsBeforeAnotherMasterApplies(t *testing.T) {
	g := newClusterInMemory(t)
	term, b, _ := g.withLearner(directly)
	applyAll(t, term, history(5, 10))
	g.awaitHistory(10, b)
	g.cutPower(term.Journal, func() {})
	a, _ := g.open("a")
	require.Equal(t, []Member{{a.ID(), true}, {b.ID(), false}}, a.Members())
	require.Equal(t, entriesAfter(10), entries(g.leader(a).Catalog()))
}

func TestMasterThatIsLeftAloneNeedsNobodyAfterAPowerCut(t *testing.T) {
	g := newClusterInMemory(t)
	a, stopA := g.open("a")
	b, stopB := g.open("b")
	g.enrol(a, b)
	g.asLeader([]*Journal{a, b}, func(term *Term) error {
		if term.Journal == b {
			return errors.Join(block.ErrBusy, term.HandOver(a.ID()))
		}
		return term.Remove(b.ID())
	})
	stopB()
	require.Len(t, a.Members(), 1)
	g.cutPower(a, stopA)
	g.alone(func(term *Term) { applyAll(t, term, history(0, 1)) })
}

func TestFollowerThatIsFarBehindIsSentASnapshot(t *testing.T) {
	g := newCluster(t)
	term, _, stopB := g.withLearner(directly)
	stopB()
	for range maxRecentBytes>>20 + 1 {
		require.NoError(t, term.Apply(padding(1<<20)).Err)
	}
	applyAll(t, term, history(5, 10))
	g.eventually(func() bool { return !term.Follows(term.Members()[1].ID) }) // by when the leader has dropped the first

	b, stopB := g.open("b")
	g.eventually(func() bool { return b.machine.changes() == term.machine.changes() })
	require.Equal(t, term.Length(), b.storage.log.Snapshot().Index)
	applyAll(t, term, history(10, 15))
	g.eventually(func() bool { return b.Length() == term.Length() })
	stopB()
	offline, err := Read(g.path("b"), "b")
	require.NoError(t, err)
	require.Equal(t, entriesAfter(15), entries(offline))
}

// slowLink relays connections to an address, each at about 160 KiB a second.
func slowLink(t *testing.T, to string) string {
	const piece, interval = 16 << 10, 100 * time.Millisecond
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			_ = in.(*net.TCPConn).SetReadBuffer(2 * piece)
			out, err := net.Dial("tcp", to)
			if err != nil {
				in.Close()
				continue
			}
			go func() { _, _ = io.Copy(in, out); in.Close() }()
			go func() {
				defer out.Close()
				for {
					if _, err := io.CopyN(out, in, piece); err != nil {
						return
					}
					time.Sleep(interval)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestFollowerOnASlowLinkCatchesUpAndIsNotCalledHealthyBefore(t *testing.T) {
	g := newCluster(t)
	term, b, _ := g.withLearner(func(addr string) string { return slowLink(t, addr) })
	applyAll(t, term, []*catalog.Txn{padding(900 << 10), padding(1)})
	caughtUp := func() bool { return b.machine.changes() == term.machine.changes() }
	g.eventually(func() bool { return !term.Follows(b.ID()) })
	require.False(t, caughtUp())
	g.eventually(func() bool { return caughtUp() && term.Follows(b.ID()) })
}

// Raft repeats its first append to a follower that has come back with every heartbeat, until
// that is answered. Sending all the repeats would take this link minutes.
func TestFollowerThatComesBackOnASlowLinkIsSentEachRecordOnce(t *testing.T) {
	g := newCluster(t)
	term, _, stopB := g.withLearner(directly)
	stopB()
	applyAll(t, term, []*catalog.Txn{padding(400 << 10), padding(1)})
	g.eventually(func() bool { return !term.Follows(term.Members()[1].ID) })

	b, _ := g.open("b")
	addr, _ := g.locate("b")
	g.addrs.Store(block.NodeID("b"), slowLink(t, addr))
	g.eventually(func() bool { return b.Length() == term.Length() })
}

func TestLoneMasterFollowsNobody(t *testing.T) {
	g := newCluster(t)
	a, _ := g.open("a")
	b, _ := g.open("b")
	term := g.leader(a)
	heartbeat := raftpb.Message{Type: raftpb.MsgHeartbeat, From: b.ID().raftID(), Term: term.Number + 1}
	require.Error(t, b.sender.deliver(a.ID(), &heartbeat))
	require.False(t, term.Over())
}

func TestOldCopyOfAFollowerCatchesUp(t *testing.T) {
	g := newClusterInMemory(t)
	journals, stops := g.three()
	g.apply(journals, history(0, 5)...)
	i := (slices.Index(journals, g.leader(journals...).Journal) + 1) % len(journals)
	node := journals[i].ID().Node()
	old := g.disks[node].PowerCut(func() bool { return true })
	g.apply(journals, history(5, 10)...)
	g.awaitHistory(10, journals...)

	stops[i]()
	g.disks[node] = old
	journals[i], _ = g.open(node)
	g.apply(journals, history(10, 15)...)
	g.awaitHistory(15, journals...)
}

func TestOldCopyOfAFollowerCatchesUpWithAnIdleLeader(t *testing.T) {
	g := newClusterInMemory(t)
	term, b, stopB := g.withLearner(directly)
	old := g.disks["b"].PowerCut(func() bool { return true })
	applyAll(t, term, history(5, 10))
	g.awaitHistory(10, b)

	stopB()
	g.disks["b"] = old
	b, _ = g.open("b")
	g.awaitHistory(10, b)
}

func TestLeadIsHandedOverAndTheOldLeaderRemoved(t *testing.T) {
	g := newCluster(t)
	journals, _ := g.three()
	var first, second *Term
	g.eventually(func() bool {
		first = g.leader(journals...)
		successor := except(journals, first.Journal)[0]
		if first.HandOver(successor.ID()) != nil {
			return false
		}
		second = g.leader(journals...)
		return second.Journal == successor
	})
	require.True(t, first.Over())
	require.Equal(t, first.ID().Node(), second.Predecessor)
	require.ErrorIs(t, second.Remove(second.ID()), block.ErrInvalid)

	rest := except(journals, first.Journal)
	term := g.asLeader(rest, func(term *Term) error { return term.Remove(first.ID()) })
	require.Len(t, term.Members(), 2)
	g.apply(rest, history(0, 5)...)
	g.awaitHistory(5, rest...)
}

func TestLeaderWithoutAMajorityIsFencedAndCommitsNothing(t *testing.T) {
	g := newCluster(t)
	journals, stops := g.three()
	term := g.leader(journals...)
	for i, j := range journals {
		if j != term.Journal {
			stops[i]()
		}
	}
	stopped := bootclock.Now()
	require.ErrorIs(t, term.Apply(history(0, 1)[0]).Err, block.ErrUnreachable)
	require.True(t, term.Over())
	require.LessOrEqual(t, bootclock.Since(stopped), term.SinceQuorum())
	require.Empty(t, entries(term.Catalog()))
}

// It runs by itself, since it moves the clock of the whole process.
func TestSuspendCountsAsTimeWithoutAQuorum(t *testing.T) {
	g := newSerialCluster(t)
	a, stopA := g.open("a")
	b, stopB := g.open("b")
	g.enrol(a, b)
	term := g.leader(a, b)
	require.Less(t, term.SinceQuorum(), patience)
	map[*Journal]func(){a: stopB, b: stopA}[term.Journal]()
	bootclock.Step(time.Hour)
	require.Greater(t, term.SinceQuorum(), time.Hour-patience)
}

func TestLeaderWhoseDiskHangsGivesWay(t *testing.T) {
	g := newClusterInMemory(t)
	journals, _ := g.three()
	first := g.leader(journals...)
	resume := g.hang(first.Journal, waltest.Write)
	require.ErrorIs(t, first.Apply(history(0, 1)[0]).Err, block.ErrUnreachable)
	g.apply(except(journals, first.Journal), history(0, 1)...)
	resume()
	g.awaitHistory(1, first.Journal)
	require.NoError(t, first.Err())
}

func TestNothingIsAppliedBeforeAMajorityHasWrittenIt(t *testing.T) {
	g := newClusterInMemory(t)
	journals, _ := g.three()
	term := g.leader(journals...)
	term.timeout = minTimeout
	for _, j := range except(journals, term.Journal) {
		g.hang(j, waltest.Write)
	}
	require.ErrorIs(t, term.Apply(history(0, 1)[0]).Err, block.ErrUnreachable)
	require.Empty(t, entries(term.Catalog()))
}

func TestOnlySyncWaitsForAMajorityToSync(t *testing.T) {
	g := newClusterInMemory(t)
	journals, _ := g.three()
	var followers []*Journal
	term := g.asLeader(journals, func(term *Term) error {
		followers = except(journals, term.Journal)
		for _, j := range followers {
			g.eventually(func() bool { return j.machine.appliedIndex() == j.Length() && j.Length() >= term.Length() })
		}
		return term.Sync()
	})
	for _, j := range followers {
		g.hang(j, waltest.SyncFile)
	}
	applied := term.Apply(history(0, 1)[0]).Err
	require.True(t, applied == nil || term.Over(), "%v", applied) // a busy machine can end any term
	require.ErrorIs(t, term.Sync(), block.ErrUnreachable)
	for _, j := range followers {
		require.Empty(t, entries(j.Catalog()))
	}
}

// Writers keep going while any number of the masters lose power, and some take snapshots. A cut
// to one master must undo nothing, and a cut to more nothing that has been synced.
func TestPowerCutsUndoOnlyWhatTheyMay(t *testing.T) {
	const rounds, writers, each = 8, 4, 200
	g, random := newClusterInMemory(t), rand.New(rand.NewPCG(1, 2))
	journals, stops := g.three()
	g.apply(journals, history(0, 1)...)
	var acknowledged sync.Map
	for round := range rounds {
		term := g.leader(journals...)
		enough := term.machine.changes() + 1 + random.Uint64N(writers*each/2)
		victims := random.Perm(len(journals))[:1+round%len(journals)]
		var writing sync.WaitGroup
		for writer := range writers {
			first := 1 + (round*writers+writer)*each
			writing.Go(func() {
				for _, txn := range history(first, first+each) {
					if term.Apply(txn).Err != nil || len(victims) > 1 && term.Sync() != nil {
						return
					}
					acknowledged.Store(txn.Ops[0].Create.At, true)
				}
			})
		}
		compact(t, journals[random.IntN(len(journals))])
		g.eventually(func() bool { return term.machine.changes() >= enough || term.Over() })
		for _, i := range victims {
			g.tear(journals[i], func() bool { return rand.IntN(2) == 0 })
		}
		for _, i := range victims {
			stops[i]()
			journals[i], stops[i] = g.open(journals[i].ID().Node())
		}
		writing.Wait()
		synced := g.asLeader(journals, (*Term).Sync).machine.appliedIndex()
		for i := range journals { // each must be whole again, or the next cut would be to a majority
			g.eventually(func() bool {
				if errors.Is(journals[i].Err(), errUndone) {
					stops[i]()
					journals[i], stops[i] = g.open(journals[i].ID().Node())
				}
				return !journals[i].isGuarded() && journals[i].consensus.awaitDurable(max(synced, journals[i].machine.appliedIndex()), patience) == nil
			})
		}
	}
	final := g.leader(journals...)
	for key := range acknowledged.Range {
		require.NotNil(t, final.Catalog().Get(key.(catalog.Key)), key)
	}
	for _, j := range journals {
		g.eventually(func() bool { return j.machine.changes() == final.machine.changes() })
		require.Equal(t, entries(final.Catalog()), entries(j.Catalog()))
	}
}

func TestAppendsDoNotWaitForEarlierReplies(t *testing.T) {
	g := newClusterInMemory(t)
	term, b, _ := g.withLearner(directly)
	term.sender.mu.Lock()
	link := term.sender.outboxes[b.ID()].appends
	term.sender.mu.Unlock()
	g.hang(b, waltest.Write)
	sent := func() int {
		link.replies.mu.Lock()
		defer link.replies.mu.Unlock()
		return len(link.replies.items)
	}
	g.eventually(func() bool { return term.Apply(padding(1)).Err == nil && sent() > 2 })
}

func TestAnotherFollowerTakesThePlaceOfOneThatStops(t *testing.T) {
	g := newClusterInMemory(t)
	journals, _ := g.three()
	term := g.asLeader(journals, func(term *Term) error { return term.Apply(history(0, 1)[0]).Err })
	stalled := except(journals, term.Journal)[0]
	if needed := term.consensus.view().quickest; len(needed) > 0 {
		stalled = journals[slices.IndexFunc(journals, func(j *Journal) bool { return j.ID() == needed[0] })]
	}
	g.hang(stalled, waltest.Write)
	term = g.asLeader(except(journals, stalled), func(term *Term) error { return term.Apply(padding(1)).Err })
	require.NotContains(t, term.consensus.view().quickest, stalled.ID())
}
