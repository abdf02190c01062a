package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

// These tests are of a lone master.

func TestReopeningReplaysTheLog(t *testing.T) {
	g := newCluster(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history(0, 10))
		require.ErrorIs(t, term.Apply(removalOf("dir-1")).Err, block.ErrIsDir)
		applyAll(t, term, history(10, 20))
	})
	require.Equal(t, entriesAfter(20), g.alone(func(*Term) {}))
	offline, err := Read(g.path("a"), "a")
	require.NoError(t, err)
	require.Equal(t, entriesAfter(20), entries(offline))
}

func TestReopeningReadsASnapshotAndTheLogAfterIt(t *testing.T) {
	g := newCluster(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history(0, 10))
		applyAll(t, term, []*catalog.Txn{padding(3 << 20), padding(3 << 20)})
		compact(t, term.Journal)
		applyAll(t, term, history(10, 19))
	})
	require.NoFileExists(t, filepath.Join(g.path("a"), "segment-0000000001"), "the log alone must not be enough")
	reopened := g.alone(func(term *Term) { applyAll(t, term, history(0, 20)) }) // all but the last are repeats
	require.Equal(t, entriesAfter(20), reopened)
}

func TestJournalOfAnotherNodeIsRefused(t *testing.T) {
	g := newCluster(t)
	require.NoError(t, os.Rename(g.path("a"), g.path("b")))
	_, _, err := g.tryOpen("b")
	require.ErrorIs(t, err, block.ErrRefused)
	_, err = Read(g.path("b"), "b")
	require.ErrorIs(t, err, block.ErrRefused)
}

func TestSnapshotThatCannotBeReadStopsTheJournal(t *testing.T) {
	g := newCluster(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history(0, 10))
		compact(t, term.Journal)
	})
	for _, size := range []int64{200, 1} { // in its entries, and in its header
		require.NoError(t, os.Truncate(filepath.Join(g.path("a"), "snapshot"), size))
		_, _, err := g.tryOpen("a")
		require.ErrorContains(t, err, "snapshot")
	}
}

// damage clears a transaction's bytes in the log.
func (g *cluster) damage(txn *catalog.Txn) {
	path := filepath.Join(g.path("a"), "segment-0000000001")
	data, err := os.ReadFile(path)
	require.NoError(g.t, err)
	encoded := mustEncode(g.t, txn)
	require.True(g.t, bytes.Contains(data, encoded))
	require.NoError(g.t, os.WriteFile(path, bytes.Replace(data, encoded, make([]byte, len(encoded)), 1), 0o600))
}

func TestLogEndsAtItsFirstTornRecord(t *testing.T) {
	g := newCluster(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history(0, 20))
		require.NoError(t, os.CopyFS(g.path("killed"), os.DirFS(g.path("a"))))
	})
	require.NoError(t, errors.Join(os.RemoveAll(g.path("a")), os.Rename(g.path("killed"), g.path("a"))))
	g.damage(history(10, 11)[0])

	require.Equal(t, entriesAfter(10), g.alone(func(*Term) {}))
	g.alone(func(term *Term) { applyAll(t, term, history(0, 20)) })
	require.Equal(t, entriesAfter(20), g.alone(func(*Term) {}))
}

func TestDamageToASyncedRecordStopsTheJournalButNotARecovery(t *testing.T) {
	g := newCluster(t)
	g.alone(func(term *Term) { applyAll(t, term, history(0, 20)) })
	g.damage(history(10, 11)[0])
	_, _, err := g.tryOpen("a")
	require.ErrorIs(t, err, block.ErrCorrupt)
	require.ErrorContains(t, err, "blockfs recover")

	salvaged, err := Read(g.path("a"), "a")
	require.NoError(t, err)
	require.NoError(t, Create(g.path("a"), "a", salvaged))
	require.Equal(t, entriesAfter(10), g.alone(func(*Term) {}))
}

func TestLoneMasterWritesOnceAndSyncsOnlyWhenAsked(t *testing.T) {
	g := newClusterInMemory(t)
	a, stop := g.open("a")
	term := g.leader(a)
	var mu sync.Mutex
	calls := map[waltest.Call]int{}
	g.disks["a"].Intercept(func(call waltest.Call) error {
		mu.Lock()
		defer mu.Unlock()
		calls[call]++
		return nil
	})
	applyAll(t, term, history(0, 10))
	require.Equal(t, map[waltest.Call]int{waltest.Write: 10}, calls)
	require.NoError(t, term.Sync())
	applyAll(t, term, history(10, 20))

	killed, err := read(g.disks["a"].PowerCut(func() bool { return true }), "a")
	require.NoError(t, err)
	require.Equal(t, entriesAfter(20), entries(killed))
	g.cutPower(a, stop)
	require.Equal(t, entriesAfter(10), g.alone(func(*Term) {}))
}

func TestTransactionMeantForAnotherTermHasNoEffect(t *testing.T) {
	require.Empty(t, newCluster(t).alone(func(term *Term) {
		earlier := &Term{Journal: term.Journal, Number: term.Number - 1}
		data := record{kind: plainRecord, txn: mustEncode(t, history(0, 1)[0])}.encode()
		require.ErrorIs(t, earlier.commit(data, newProposal(), false).Err, block.ErrUnreachable)
	}))
}

func TestFailedWriteBreaksTheJournal(t *testing.T) {
	g := newClusterInMemory(t)
	require.Equal(t, entriesAfter(5), g.alone(func(term *Term) {
		applyAll(t, term, history(0, 5))
		g.disks["a"].Intercept(func(waltest.Call) error { return syscall.EIO })
		require.ErrorIs(t, term.Apply(history(5, 6)[0]).Err, block.ErrUnreachable)
		g.disks["a"].Intercept(nil)
		<-term.Broken()
		require.ErrorIs(t, term.Err(), syscall.EIO)
		require.True(t, term.Over())
		require.Error(t, term.Sync())
	}))
	require.Equal(t, entriesAfter(5), g.alone(func(*Term) {}))
}

func TestRestOfAFullDiskIsKeptForRemovals(t *testing.T) {
	g := newClusterInMemory(t)
	g.disks["a"].SetFree(8 * g.disks["a"].SegmentSize())
	length := 0
	g.alone(func(term *Term) {
		g.disks["a"].SetFree(0)
		for term.Apply(history(length, length+1)[0]).Err == nil {
			length++
		}
		require.ErrorIs(t, term.Apply(history(length, length+1)[0]).Err, block.ErrNoSpace)
		applyAll(t, term, history(length-1, length)) // a repeat
	})
	require.Len(t, g.alone(func(term *Term) {
		require.NoError(t, term.Apply(catalog.NewTxn(0, catalog.Op{Remove: &catalog.Remove{At: inRoot("dir-1"), Dir: true}})).Err)
		require.NoError(t, term.Sync())
	}), length-1)
}

func TestLoneMasterWhoseDiskHangsFailsItsCallersInTime(t *testing.T) {
	g := newClusterInMemory(t)
	require.Equal(t, entriesAfter(10), g.alone(func(term *Term) {
		term.timeout = minTimeout
		applyAll(t, term, history(0, 9))
		resume := g.hang(term.Journal, waltest.SyncFile)
		require.ErrorContains(t, term.Sync(), "has answered")
		resume()

		resume = g.hang(term.Journal, waltest.Write)
		require.ErrorIs(t, term.Apply(history(9, 10)[0]).Err, block.ErrUnreachable)
		g.eventually(term.DiskHangs)
		resume()
		applyAll(t, g.leader(term.Journal), history(0, 10))
	}))
}

func TestSnapshotFollowsEnoughRecords(t *testing.T) {
	g := newCluster(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history(0, 20))
		c := newCompactor(term.storage, term.machine, term.consensus, quiet)
		require.False(t, c.isDue())
		c.every = 20
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		term.workers.Go(func() { c.run(ctx) })
		g.eventually(func() bool { return term.storage.log.Snapshot().Index > 20 })
		require.False(t, c.isDue())
	})
	require.Equal(t, entriesAfter(20), g.alone(func(*Term) {}))
}

func TestJournalOfASmallCatalogStaysSmall(t *testing.T) {
	const logged, bound = 64 << 20, 32 << 20
	g := newCluster(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history(0, 20))
		for range logged >> 19 {
			require.NoError(t, errors.Join(term.Apply(padding(1<<19)).Err, term.Sync()))
		}
		g.eventually(func() bool {
			segments, err := filepath.Glob(filepath.Join(g.path("a"), "segment-*"))
			return err == nil && int64(len(segments))*term.storage.dir.SegmentSize() < bound
		})
	})
	require.Equal(t, entriesAfter(20), g.alone(func(*Term) {}))
}
