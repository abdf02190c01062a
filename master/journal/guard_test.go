package journal

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/master/journal/wal"
)

// runFaults has masters propose and sync while they are killed, stopped, isolated and have their
// power cut, with at most so many guarded at once. It then starts and connects them all.
func (s *simulation) runFaults(maxGuarded int) {
	s.syncs = true
	for range 16 {
		for range s.random.IntN(25) {
			s.propose()
			s.step()
		}
		for range 1 + s.random.IntN(len(s.machines)) {
			s.fault(s.machines[s.random.IntN(len(s.machines))], maxGuarded)
		}
	}
	for _, m := range s.machines {
		if m.isolated = false; m.simulatedProcess == nil {
			s.start(m)
		}
	}
}

func (s *simulation) fault(m *simulatedMachine, maxGuarded int) {
	switch kind := s.random.IntN(8); {
	case m.isolated:
		m.isolated = false
	case m.simulatedProcess == nil:
	case kind < 2:
		m.isolated = true
	case kind == 2:
		s.kill(m)
	case kind == 3:
		s.stop(m)
	case len(slices.DeleteFunc(slices.Clone(s.machines), func(o *simulatedMachine) bool { return o != m && !s.wouldBeGuarded(o) })) <= maxGuarded:
		s.cutPower(m)
	}
	if m.simulatedProcess == nil && !s.oneIn(5) {
		s.start(m)
	}
}

func forSeeds(t *testing.T, test func(s *simulation, voters int)) {
	t.Parallel()
	for _, voters := range []int{2, 3, 4, 5} {
		for seed := range uint64(8) {
			t.Run(fmt.Sprintf("%d voters, seed %d", voters, seed), func(t *testing.T) { test(newSimulation(t, seed, voters), voters) })
		}
	}
}

func TestPowerCutsToAMinorityUndoNothing(t *testing.T) {
	forSeeds(t, func(s *simulation, voters int) {
		s.runFaults(majorityOf(voters) - 1)
		s.requireKept(s.acknowledged)
		require.Zero(s.t, s.undone)
	})
}

func TestPowerCutsToAMajorityUndoNothingThatWasSynced(t *testing.T) {
	forSeeds(t, func(s *simulation, voters int) {
		s.runFaults(voters)
		s.requireKept(s.synced)
		for i, victim := range s.random.Perm(voters) { // and the minority that is cut too never returns
			if s.cutPower(s.machines[victim]); i < majorityOf(voters) {
				s.start(s.machines[victim])
			}
		}
		s.requireKept(s.synced)
	})
}

// withUnsyncedRecord returns three masters. The leader has just acknowledged a record that only the
// second has too, and that neither has synced.
func withUnsyncedRecord(t *testing.T) (s *simulation, leader, second, lagging *simulatedMachine) {
	s = newSimulation(t, 1, 3)
	leader = s.converge()
	followers := slices.DeleteFunc(slices.Clone(s.machines), func(m *simulatedMachine) bool { return m == leader })
	second, lagging = followers[0], followers[1]
	lagging.isolated = true
	for _, m := range []*simulatedMachine{leader, second} {
		m.consensus.out.sync = func(chan struct{}) {}
		m.syncDue = false
		require.NoError(t, m.storage.sync())
	}
	acknowledged := len(s.acknowledged)
	s.propose()
	s.until(func() bool { return len(s.acknowledged) > acknowledged })
	return s, leader, second, lagging
}

func (s *simulation) reboot(m *simulatedMachine) {
	s.kill(m)
	m.disk, m.boot = m.disk.PowerCut(func() bool { return false }), m.boot+1
	s.start(m)
}

func TestGuardedMasterWaitsForTheOneThatHasItsLostRecord(t *testing.T) {
	s, leader, second, lagging := withUnsyncedRecord(t)
	s.kill(leader)
	s.reboot(second)
	lagging.isolated = false
	for _, restart := range []func(*simulatedMachine){s.kill, s.stop, s.cutPower} {
		for range 2 * majorityCutPatience / tickInterval {
			s.step()
			require.Empty(t, s.leaders())
		}
		restart(second)
		s.start(second)
	}
	s.start(leader)
	s.requireKept(s.acknowledged)
}

func TestLastLeaderNeedsOnlyAGuardedVote(t *testing.T) {
	s, leader, second, lagging := withUnsyncedRecord(t)
	s.kill(lagging)
	s.kill(leader)
	s.reboot(second)
	s.start(leader)
	s.requireKept(s.acknowledged)
}

func TestMasterThatLostNothingWinsOverAGuardedMajority(t *testing.T) {
	s, leader, second, lagging := withUnsyncedRecord(t)
	s.reboot(leader)
	s.reboot(lagging)
	lagging.isolated = false
	require.Equal(t, second, s.converge())
	s.requireKept(s.acknowledged)
}

func TestLeaderGoesBackOnceAGuardedMajorityHasGoneOnWithoutIt(t *testing.T) {
	s, leader, second, lagging := withUnsyncedRecord(t)
	lost := s.acknowledged[len(s.acknowledged)-1]
	leader.isolated, lagging.isolated = true, false
	s.reboot(second)
	s.reboot(lagging)
	s.converge()
	require.NotNil(t, leader.Catalog().Get(lost))
	leader.isolated = false
	s.requireKept(nil)
	require.Nil(t, leader.Catalog().Get(lost))
	require.Equal(t, 1, s.undone)
}

func TestLeaderGoesBackIfOnlyTheFollowerThatNeedsASnapshotCouldMakeItDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, leader, _, _ := withUnsyncedRecord(t)
		s := &sender{health: leader.health, consensus: leader.consensus, machine: leader.machine}
		_, err := s.durableImage(leader.consensus.view().leading)
		require.Error(t, err)
		require.ErrorIs(t, leader.Err(), errUndone)
	})
}

func TestFollowerThatLostARecordGetsItAgainInTheSameTerm(t *testing.T) {
	s, leader, second, lagging := withUnsyncedRecord(t)
	term := leader.consensus.view().leading
	lagging.isolated = false
	s.reboot(second)
	s.requireKept(s.acknowledged)
	require.True(t, leader.consensus.leads(term))
}

func TestLeaderWithNoVoterToSpareLosesNothingToAPowerCut(t *testing.T) {
	s := newSimulation(t, 1, 3)
	s.kill(s.machines[0])
	leader := s.converge()
	acknowledged := len(s.acknowledged)
	s.propose()
	s.until(func() bool { return len(s.acknowledged) > acknowledged })
	length := leader.Length()
	s.reboot(leader)
	require.Equal(t, length, leader.Length())
	require.False(t, leader.isGuarded())
	s.requireKept(s.acknowledged)
}

// The disk that lost the record may fail again before the journal's first write.
func TestLogThatHasShrunkSaysSoOnceItIsLoaded(t *testing.T) {
	s, _, second, _ := withUnsyncedRecord(t)
	length := second.Length()
	s.kill(second)
	second.disk = second.disk.PowerCut(func() bool { return false }) // as a failed sync does, in the same boot
	require.False(t, s.wouldBeGuarded(second))

	s.load(second, length)
	require.True(t, s.wouldBeGuarded(second))
}

// changeMembers has a leader propose a change of membership.
func changeMembers(leader *simulatedMachine, change func(members) members) {
	leader.consensus.proposeMembers(leader.consensus.view().leading, change, newProposal())
}

func TestMasterThatMissedANewVoterIsNotElectedByTheOldOnes(t *testing.T) {
	s := newSimulation(t, 1, 3)
	leader := s.converge()
	followers := slices.DeleteFunc(slices.Clone(s.machines), func(m *simulatedMachine) bool { return m == leader })
	stale, added := followers[0], followers[1]
	voters := func(m *simulatedMachine) int { return m.consensus.view().members.voters() }
	changeMembers(leader, func(group members) members { return group.without(added.id) })
	s.until(func() bool { return voters(stale) == 2 })
	changeMembers(leader, func(group members) members { return group.with(Member{ID: added.id}) })
	s.converge()

	length := stale.Length()
	changeMembers(leader, func(group members) members { return group.with(Member{added.id, true}) })
	send := leader.consensus.out.send
	leader.consensus.out.send = func(to ID, m raftpb.Message) { // stale gets the change, and nothing after it
		if to != stale.id || voters(leader) == 2 && m.Commit <= length {
			send(to, m)
		}
	}
	leader.consensus.out.sync = func(chan struct{}) {}
	s.until(func() bool { return voters(leader) == 3 && voters(added) == 3 && !leader.syncDue })
	acknowledged := len(s.acknowledged)
	s.propose()
	s.until(func() bool { return len(s.acknowledged) > acknowledged })
	require.Equal(t, 2, voters(stale))

	added.isolated = true
	s.reboot(leader)
	for range 2 * majorityCutPatience / tickInterval {
		s.step()
		require.Empty(t, s.leaders())
	}
	added.isolated = false
	s.requireKept(s.acknowledged)
}

func TestOnlyAnUncleanRebootOrAShorterLogRaisesTheGuard(t *testing.T) {
	const boot, otherBoot = 7, 8
	up := guard{Bound: endOfTerm(3)}
	for _, c := range []struct {
		marked, lengthBefore uint64
		want                 guard
	}{{boot, 5, guard{Led: 2}}, {noBoot, 0, guard{Led: 2}}, {otherBoot, 0, up}, {guardedBoot, 0, up}, {boot, 6, up}} {
		contents := wal.Contents{Mark: wal.Mark{Boot: c.marked, Led: 2}, Entries: entriesOfTerm(3, 1, 5)}
		require.Equal(t, c.want, newGuard(contents, boot, c.lengthBefore), c)
	}
}
