package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

type fixture struct {
	*Table
	t    *testing.T
	live *sessions.Table
	a, b sessions.Caller
}

// newFixture has two nodes that have registered, and know that they have lost no lock.
func newFixture(t *testing.T, away ...block.NodeID) *fixture {
	f := &fixture{Table: New(append(away, "a", "b"), nil), t: t, live: sessions.New(t.Context())}
	f.a, f.b = f.register("a"), f.register("b")
	f.ConfirmLost(f.a)
	f.ConfirmLost(f.b)
	return f
}

func (f *fixture) register(node block.NodeID, listed ...proto.Lock) sessions.Caller {
	s := f.live.Get(node)
	if s == nil {
		s = f.live.Start(block.Node{ID: node})
	}
	f.live.EndEpoch(s)
	f.EndEpoch(node)
	f.Restore(node, listed, catalog.Position{})
	return f.live.StartEpoch(s, 1, time.Time{})
}

func (f *fixture) die(caller sessions.Caller) {
	f.live.End(caller.Session)
	f.EndEpoch(caller.Node.ID)
	f.RemoveNode(caller.Node.ID)
}

func (f *fixture) lock(caller sessions.Caller, file block.Ino, mode proto.LockMode) Absent {
	absent, err := f.Set(caller, proto.LockRequest{Lock: byteLock("", file, 0, mode)})
	require.NoError(f.t, err)
	return absent
}

// wait queues a request, whose ticket is its file's number.
func (f *fixture) wait(caller sessions.Caller, file block.Ino) {
	_, err := f.Set(caller, proto.LockRequest{Lock: byteLock("", file, 0, proto.Exclusive), Wait: true, Ticket: proto.LockTicket(file)})
	require.ErrorIs(f.t, err, block.ErrLocked)
}

func (f *fixture) ready(caller sessions.Caller) []proto.LockTicket {
	tickets, err := f.TakeReady(caller)
	require.NoError(f.t, err)
	return tickets
}

func TestAnUnlockHandsTheLockToAWaiter(t *testing.T) {
	f := newFixture(t)
	f.lock(f.a, 1, proto.Exclusive)
	f.wait(f.b, 1)
	signal, err := f.ReadySignal(f.b)
	require.NoError(t, err)
	require.Empty(t, signal)

	f.lock(f.a, 1, proto.Unlocked)
	require.Len(t, signal, 1)
	require.Equal(t, []proto.LockTicket{1}, f.ready(f.b))
	blocker, _ := f.Test(byteLock("a", 1, 0, proto.Shared))
	require.EqualValues(t, "b", blocker.Owner.Node)
	require.Empty(t, f.queue.files)
	require.Empty(t, f.held.byNode["a"])
}

func TestAnEndedEpochNeitherWaitsNorLocks(t *testing.T) {
	f := newFixture(t)
	f.lock(f.a, 1, proto.Exclusive)
	f.wait(f.b, 1)
	f.register("b")
	require.Zero(t, f.Waiting())
	_, err := f.Set(f.b, proto.LockRequest{Lock: byteLock("", 2, 0, proto.Shared)})
	require.ErrorIs(t, err, block.ErrUnregistered)
}

func TestAGuardBlocksOnlyNewLocksOfOtherNodes(t *testing.T) {
	f := newFixture(t)
	f.lock(f.b, 1, proto.Shared)
	f.SetGuards(1, []block.NodeID{"a"})
	f.lock(f.a, 1, proto.Shared)
	f.lock(f.a, 1, proto.Unlocked)
	f.lock(f.b, 1, proto.Shared)
	f.wait(f.b, 1)
	changed, blocked := f.Watch(byteLock("b", 1, 5, proto.Shared))
	require.True(t, blocked)

	f.SetGuards(1, nil)
	<-changed
	require.Len(t, f.ready(f.b), 1)
	require.Empty(t, f.guards)
}

func TestRegisteringAgainGivesWaitersOnlyTheLocksThatAreNotListed(t *testing.T) {
	f := newFixture(t)
	for _, file := range []block.Ino{1, 2} {
		f.lock(f.a, file, proto.Exclusive)
		f.wait(f.b, file)
	}
	f.register("a", byteLock("a", 1, 0, proto.Exclusive))
	require.Empty(t, f.Lost("a"))
	require.Equal(t, []proto.LockTicket{2}, f.ready(f.b))
}

func TestANodeThatComesBackLosesOnlyWhatAnotherHasHad(t *testing.T) {
	f := newFixture(t)
	kept, lost := byteLock("a", 1, 0, proto.Exclusive), byteLock("a", 2, 0, proto.Exclusive)
	f.lock(f.a, 1, proto.Exclusive)
	f.lock(f.a, 2, proto.Exclusive)
	f.die(f.a)
	f.lock(f.b, 2, proto.Exclusive)
	f.lock(f.b, 2, proto.Unlocked)

	back := f.register("a", kept, lost)
	require.Equal(t, []proto.LockHolder{lost.Holder()}, f.Lost("a"))
	require.Equal(t, proto.LockTable{1: {kept}}, f.held.ranges)
	f.ConfirmLost(f.a)
	require.NotEmpty(t, f.Lost("a"), "that call is of the old epoch")
	f.ConfirmLost(back)
	require.Empty(t, f.Lost("a"))
}

func TestADeadNodesLocksGoAtOnceAndAreFreedInBatches(t *testing.T) {
	const files = 3*filesPerSweep + 1
	f := newFixture(t)
	for file := range block.Ino(files) {
		f.lock(f.a, file+1, proto.Exclusive)
		f.wait(f.b, file+1)
	}
	f.die(f.a)
	require.Len(t, f.ready(f.b), filesPerSweep)

	var unswept block.Ino
	for unswept = range f.held.freed[0].files {
		break
	}
	blocker, _ := f.Test(byteLock("c", unswept, 0, proto.Shared))
	require.EqualValues(t, "b", blocker.Owner.Node, "the waiter comes before a newcomer")
	require.True(t, f.Sweep())
	require.False(t, f.Sweep())
	require.Zero(t, f.Waiting())
}

func TestSweepingLeavesTheLocksOfANodesNextSession(t *testing.T) {
	f := newFixture(t)
	var held []proto.Lock
	for file := range block.Ino(4 * filesPerSweep) {
		f.lock(f.a, file, proto.Exclusive)
		held = append(held, byteLock("a", file, 0, proto.Exclusive))
	}
	f.die(f.a)
	back := f.register("a", held[:10]...)
	for _, lock := range held[10:20] {
		f.lock(back, lock.File, proto.Exclusive)
	}
	for more := true; more; {
		more = f.Sweep()
	}
	require.Len(t, f.held.ranges, 20)
}

func TestEveryGrantAsksToRecordAnAbsenceUntilThatIsDone(t *testing.T) {
	f := newFixture(t, "never seen")
	require.Empty(t, f.lock(f.a, 1, proto.Unlocked))
	first := f.lock(f.a, 1, proto.Shared)
	require.Equal(t, []block.NodeID{"never seen"}, first.Nodes())
	require.Equal(t, first, f.lock(f.b, 1, proto.Shared))

	f.die(f.a)
	f.Recorded(first)
	require.Equal(t, []block.NodeID{"a"}, f.lock(f.b, 2, proto.Shared).Nodes())
}

func TestANodeThatMissedGrantsOfAnEarlierTermLosesAllItsLocks(t *testing.T) {
	table := New(nil, map[block.NodeID]uint64{"missed": 5, "heard since": 5})
	require.Equal(t, 1, table.Restore("missed", []proto.Lock{byteLock("missed", 1, 0, proto.Shared)}, catalog.Position{Changes: 4}))
	require.Zero(t, table.Restore("heard since", []proto.Lock{byteLock("heard since", 1, 0, proto.Shared)}, catalog.Position{Changes: 5}))
}
