package journal

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// These tests are of one type at a time, with no disk or network.

func TestQueueBatchesWhatComesWhileItIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		proceed := make(chan struct{})
		q := newQueue(func(batch []int) { <-proceed; sizes = append(sizes, len(batch)) })
		q.push(1)
		synctest.Wait()
		q.push(2)
		q.processAfter(func() { q.push(3) }) // returns at once
		close(proceed)
		q.close()
		q.push(4)
		synctest.Wait()
		require.Equal(t, []int{1, 2}, sizes)
	})
}

func TestIdleQueueProcessesOnTheCallersGoroutine(t *testing.T) {
	var got []int
	q := newQueue(func(batch []int) { got = append(got, batch...) })
	defer q.close()
	q.processAfter(func() { q.push(1); q.push(2) })
	require.Equal(t, []int{1, 2}, got)
}

func TestHeldItemsWaitAndASlowBatchIsLeftToTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := make(chan []int)
		q := newQueue(func(batch []int) { got <- slices.Clone(batch) })
		defer q.close()
		q.isQuick = func([]int) bool { q.push(3); return false }
		require.True(t, q.hold(1))
		synctest.Wait()
		require.False(t, q.hold(2))
		q.flush() // it would never return if it processed the batch
		require.Equal(t, []int{1, 2, 3}, <-got)
	})
}

func TestBurstIsDirectOnlyAfterACloseForerunner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b burst
		var got []bool
		note := func(direct bool) { got = append(got, direct) }
		b.run(note)
		b.run(func(direct bool) { note(direct); b.run(note); time.Sleep(burstGap) })
		b.run(note)
		require.Equal(t, []bool{false, true, false, false}, got)
	})
}

func TestDiskIsHungWhileItsOldestCallIsTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w diskWatch
		old := w.begin()
		time.Sleep(maxDiskCall)
		require.False(t, w.isHung())
		w.begin()
		time.Sleep(time.Millisecond)
		require.True(t, w.isHung())
		w.end(old)
		require.False(t, w.isHung())
	})
}

func TestFollowersAreKnownOnlyInTheTermOfTheirAnswer(t *testing.T) {
	var f followers
	now := bootclock.Now()
	f.note("b", 2, now, false)
	f.note("b", 2, now.Add(-time.Second), true) // a slow batch
	f.note("c", 1, now, true)
	heard, caughtUp := f.since("b", 2)
	require.InDelta(t, time.Second, caughtUp-heard, float64(time.Second/2))
	for _, asked := range []struct {
		id   ID
		term uint64
	}{{"c", 2}, {"b", 1}, {"b", 3}} {
		heard, _ = f.since(asked.id, asked.term)
		require.Equal(t, forever, heard)
	}
}

func entriesOfTerm(term, first, last uint64) (entries []raftpb.Entry) {
	for index := first; index <= last; index++ {
		entries = append(entries, raftpb.Entry{Index: index, Term: term})
	}
	return entries
}

func TestRecentEntriesReplaceAndTrim(t *testing.T) {
	r := &recentEntries{base: wal.Position{Index: 1, Term: 1}}
	r.append(entriesOfTerm(1, 2, 9))
	handedOut, err := r.Entries(2, 10, 1<<20)
	require.NoError(t, err)
	r.append(entriesOfTerm(2, 6, 7))
	r.trim(0, 4)
	require.Equal(t, entriesOfTerm(1, 2, 9), handedOut)

	_, err = r.Entries(4, 6, 1<<20)
	require.ErrorIs(t, err, raft.ErrCompacted)
	first, err := r.Entries(5, 8, 0)
	require.NoError(t, err)
	require.Equal(t, entriesOfTerm(1, 5, 5), first)
	r.trim(entryOverhead, 7)
	require.Equal(t, wal.Position{Index: 6, Term: 2}, r.base)
	require.EqualValues(t, 7, r.lastIndex())
}

func TestOnlyAppendsThatContinueEachOtherAreMerged(t *testing.T) {
	log := entriesOfTerm(2, 1, 9)
	log[4].Data = make([]byte, maxBatch)
	after := func(term, index uint64) raftpb.Message {
		return raftpb.Message{Type: raftpb.MsgApp, Term: term, Index: index, Commit: index, Entries: log[index : index+1]}
	}
	snapshot := raftpb.Message{Type: raftpb.MsgSnap, Term: 3, Index: 8}
	requests := []raftpb.Message{after(2, 1), after(2, 2), after(2, 3), after(2, 4), after(2, 5), after(2, 5), after(3, 6), after(3, 7), snapshot, after(3, 8)}
	first, _ := mergeAppends(requests)
	require.Equal(t, raftpb.Message{Type: raftpb.MsgApp, Term: 2, Index: 1, Commit: 3, Entries: log[1:4]}, first)
	var counts []int
	for len(requests) > 0 {
		_, n := mergeAppends(requests)
		counts, requests = append(counts, n), requests[n:]
	}
	require.Equal(t, []int{3, 1, 1, 1, 2, 1, 1}, counts)
}

func TestMessageThatRaftWouldTakeForItsOwnIsRefused(t *testing.T) {
	for _, m := range []raftpb.Message{{Type: raftpb.MsgProp, Term: 1}, {Type: raftpb.MsgStorageAppendResp, Term: 1}, {Type: raftpb.MsgHeartbeat}} {
		_, err := decodeMessage(encodeMessage(&m), "a", requestTypes...)
		require.ErrorIs(t, err, block.ErrInvalid)
	}
}

func TestDamagedOrOversizedFrameIsRefused(t *testing.T) {
	for frame, want := range map[string]error{"\x00\x00\x00\x01\xff": block.ErrInvalid, "\xff\xff\xff\xff": block.ErrTooLarge, "\x00\x00\x00\x02\x08": io.ErrUnexpectedEOF} {
		_, err := (&frameConn{in: bufio.NewReader(strings.NewReader(frame))}).receive("a", raftpb.MsgApp)
		require.ErrorIs(t, err, want)
	}
}

func TestFollowerWhoseAnswerWasNeededReplacesTheOneNeededLongestAgo(t *testing.T) {
	q := quickest{}.with("b", 5)
	require.True(t, q.needs("e", 5))
	q = q.with("c", 5).with("b", 5)
	require.False(t, q.needs("e", 5))
	require.Equal(t, quickest{"e", "c"}, q.with("e", 5))
	require.Equal(t, quickest{"c"}, quickest{"b"}.with("c", 3))
}

// newFollower returns the consensus of b, in a group of three, and the writes that it asks for.
func newFollower(t *testing.T, entries []raftpb.Entry) (*consensus, *[]write) {
	contents := wal.Contents{State: raftpb.HardState{Term: 2, Commit: 1}, Entries: entries}
	contents.Snapshot.Position = wal.Position{Index: 1, Term: 1}
	c, err := newConsensus("b", contents, 1, members{{"a", true}, {"b", true}, {"c", true}}, newHealth())
	require.NoError(t, err)
	var writes []write
	c.connect(outputs{write: func(w write) { writes = append(writes, w) }, apply: func(committed) {}, send: func(ID, raftpb.Message) {}})
	return c, &writes
}

func (c *consensus) ask(from ID, m raftpb.Message) (x exchange) {
	m.From, m.To = from.raftID(), c.self.raftID()
	c.receive(m, wal.Position{}, &x)
	return x
}

func TestAppendIsAcknowledgedOnlyOnceWritten(t *testing.T) {
	c, writes := newFollower(t, nil)
	x := c.ask("a", raftpb.Message{Type: raftpb.MsgApp, Term: 2, Index: 1, LogTerm: 1, Entries: entriesOfTerm(2, 2, 3)})
	require.Len(t, x.replies, 1)
	require.False(t, (&proposal{done: x.written}).isDone())
	heartbeat := c.ask("a", raftpb.Message{Type: raftpb.MsgHeartbeat, Term: 2})
	require.Len(t, heartbeat.replies, 1)
	require.Nil(t, heartbeat.written, "a heartbeat does not wait for the disk")
	c.written(*writes)
	require.True(t, (&proposal{done: x.written}).isDone())
}

func TestHeartbeatCommitsNoEntryThatMayNotBeTheLeaders(t *testing.T) {
	c, _ := newFollower(t, append(entriesOfTerm(1, 2, 3), entriesOfTerm(2, 4, 4)...))
	for _, commit := range []uint64{3, 9} {
		c.ask("a", raftpb.Message{Type: raftpb.MsgHeartbeat, Term: 2, Index: commit, Commit: commit})
		require.EqualValues(t, 1, c.state.Commit)
	}
	c.ask("a", raftpb.Message{Type: raftpb.MsgHeartbeat, Term: 2, Index: 4, Commit: 4})
	require.EqualValues(t, 4, c.state.Commit)
	require.NoError(t, c.health.stopped())
}

// The fence on a leader's leases depends on this.
func TestFollowerRefusesToVoteForAWholeElectionTimeout(t *testing.T) {
	c, _ := newFollower(t, nil)
	c.ask("a", raftpb.Message{Type: raftpb.MsgHeartbeat, Term: 2})
	vote := raftpb.Message{Type: raftpb.MsgVote, Term: 3, Index: 1, LogTerm: 1}
	for elapsed := time.Duration(0); elapsed < MaxSinceQuorum; elapsed += tickInterval { // the first tick may come at once
		c.tick(0)
		require.Empty(t, c.ask("c", vote).replies, "after %s", elapsed)
	}
	c.tick(0)
	require.False(t, c.ask("c", vote).replies[0].Reject)
}

func TestPanicInRaftBreaksOnlyTheJournal(t *testing.T) {
	c, _ := newFollower(t, nil)
	c.handle(func() { c.step(raftpb.Message{Type: raftpb.MsgHeartbeat, From: ID("a").raftID(), Term: 2, Commit: 9}) })
	require.ErrorContains(t, c.health.stopped(), "out of range")
}
