package journal

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// patience bounds every wait. Only a failing test takes this long.
const patience = 30 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// group is some journals that reach each other over loopback. The first founds it.
type group struct {
	t     *testing.T
	dir   string
	addrs sync.Map
}

func newGroup(t *testing.T) *group {
	t.Parallel()
	return newSerialGroup(t)
}

func newSerialGroup(t *testing.T) *group {
	g := &group{t: t, dir: t.TempDir()}
	require.NoError(t, Create(g.path("a"), "a", catalog.New()))
	return g
}

func (g *group) path(node block.NodeID) string { return filepath.Join(g.dir, string(node)) }

func (g *group) tryOpen(node block.NodeID) (j *Journal, stop func(), err error) {
	secret, err := wire.EnsureSecret(filepath.Join(g.dir, "secret"))
	require.NoError(g.t, err)
	endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: "cluster"})
	require.NoError(g.t, err)
	g.t.Cleanup(func() { endpoint.Close() })
	g.addrs.Store(node, endpoint.Addr())
	j, err = Open(Config{Dir: g.path(node), Node: node, Endpoint: endpoint, Log: quiet, Locate: func(id block.NodeID) (string, bool) {
		addr, _ := g.addrs.Load(id)
		return addr.(string), true
	}})
	if err != nil {
		return nil, nil, err
	}
	stop = sync.OnceFunc(func() { require.NoError(g.t, j.Close()) })
	g.t.Cleanup(stop)
	return j, stop, nil
}

func (g *group) open(node block.NodeID) (*Journal, func()) {
	j, stop, err := g.tryOpen(node)
	require.NoError(g.t, err)
	return j, stop
}

// leader waits for one of some journals to lead.
func (g *group) leader(journals ...*Journal) (term *Term) {
	require.Eventually(g.t, func() bool {
		for _, j := range journals {
			if led, err := j.Lead(); err == nil {
				term = led
			}
		}
		return term != nil
	}, patience, time.Millisecond)
	return term
}

// alone opens the first journal for as long as some work takes.
func (g *group) alone(work func(*Term)) []*catalog.Entry {
	j, stop := g.open("a")
	defer stop()
	work(g.leader(j))
	return entries(j.Catalog())
}

func applyAll(t *testing.T, term *Term, ops []*catalog.Txn) {
	t.Helper()
	for _, op := range ops {
		require.NoError(t, term.Apply(op).Err)
	}
}

func compact(t *testing.T, term *Term) {
	require.NoError(t, term.Sync())
	cfg := term.raft.ReloadableConfig()
	cfg.TrailingLogs = 1
	require.NoError(t, term.raft.ReloadConfig(cfg))
	require.NoError(t, term.raft.Snapshot().Error())
}

func TestReopeningReplaysTheLog(t *testing.T) {
	g := newGroup(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history()[:snapshotAt])
		require.ErrorIs(t, term.Apply(catalog.NewTxn(0, catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: block.Root, Name: "dir"}}})).Err, block.ErrIsDir)
	})
	require.Equal(t, entriesAtSnapshot, g.alone(func(*Term) {}))
	offline, err := Read(g.path("a"), "a")
	require.NoError(t, err)
	require.Equal(t, entriesAtSnapshot, entries(offline))
}

func TestReopeningReadsASnapshotAndTheLogAfterIt(t *testing.T) {
	g, ops := newGroup(t), history()
	g.alone(func(term *Term) {
		applyAll(t, term, ops[:snapshotAt])
		compact(t, term)
		applyAll(t, term, ops[snapshotAt:len(ops)-1])

		first, err := term.log.FirstIndex()
		require.NoError(t, err)
		require.Greater(t, first, uint64(snapshotAt), "the log alone must not be enough")
	})
	reopened := g.alone(func(term *Term) { applyAll(t, term, ops) }) // all but the last are repeats
	require.Equal(t, entries(replay(t, ops)), reopened)
}

func TestSnapshotThatCannotBeReadStopsTheJournal(t *testing.T) {
	for _, file := range []string{"meta.json", "state.bin"} {
		t.Run(file, func(t *testing.T) {
			g := newGroup(t)
			g.alone(func(term *Term) {
				applyAll(t, term, history()[:snapshotAt])
				compact(t, term)
			})
			files, err := filepath.Glob(filepath.Join(g.path("a"), snapshotsDir, "*", file))
			require.NoError(t, err)
			require.Len(t, files, 1)
			require.NoError(t, os.Truncate(files[0], 1))
			_, _, err = g.tryOpen("a")
			require.ErrorContains(t, err, "snapshot")
		})
	}
}

func TestRecordOfANewerFormatStopsTheJournal(t *testing.T) {
	g, ops := newGroup(t), history()
	g.alone(func(term *Term) {
		record, err := catalog.EncodeRecord(ops[0])
		require.NoError(t, err)
		record[0] = catalog.Format + 1
		require.NoError(t, term.raft.Apply(record, 0).Error())
		require.ErrorIs(t, term.Err(), block.ErrRefused)
		require.Error(t, term.Apply(ops[0]).Err)
		require.Error(t, term.raft.Snapshot().Error(), "a snapshot would bury the record")
	})
	_, _, err := g.tryOpen("a")
	require.ErrorIs(t, err, block.ErrRefused)
}

func TestLogEndsAtItsFirstTornRecord(t *testing.T) {
	g, ops := newGroup(t), history()
	const torn = 10
	g.alone(func(term *Term) {
		for _, op := range ops[:snapshotAt] {
			require.NoError(t, errors.Join(term.Apply(op).Err, term.Sync()))
		}
	})
	segments, err := filepath.Glob(filepath.Join(g.path("a"), "log", "*.wal"))
	require.NoError(t, err)
	last := segments[len(segments)-1]
	data, err := os.ReadFile(last)
	require.NoError(t, err)
	record, err := catalog.EncodeRecord(ops[torn])
	require.NoError(t, err)
	at := bytes.Index(data, record)
	require.Positive(t, at)
	clear(data[at:][:len(record)])
	require.NoError(t, os.WriteFile(last, data, 0o600))
	require.NoError(t, os.Remove(filepath.Join(g.path("a"), aheadName)))

	require.Equal(t, entries(replay(t, ops[:torn])), g.alone(func(*Term) {}))
	g.alone(func(term *Term) { applyAll(t, term, ops[:snapshotAt]) })
	require.Equal(t, entriesAtSnapshot, g.alone(func(*Term) {}))
}

func TestMastersAddedAfterASnapshotOutliveTheFounder(t *testing.T) {
	g, ops := newGroup(t), history()
	a, stopA := g.open("a")
	first := g.leader(a)
	applyAll(t, first, ops[:snapshotAt])
	compact(t, first)
	b, _ := g.open("b")
	c, _ := g.open("c")
	for _, j := range []*Journal{b, c} {
		for deadline := time.Now().Add(patience); g.leader(a, b, c).Add(Member{j.ID(), true}) != nil; { // a slow disk costs a leader its lease
			require.True(t, time.Now().Before(deadline))
		}
	}
	require.Eventually(t, func() bool { return len(b.Members())+len(c.Members()) == 6 }, patience, time.Millisecond)
	stopA()

	second := g.leader(b, c)
	require.Equal(t, entriesAtSnapshot, entries(second.Catalog()))
	require.ErrorIs(t, first.Apply(ops[snapshotAt]).Err, block.ErrUnreachable)
	require.True(t, first.Over())
}

func TestOperationMeantForAnotherTermHasNoEffect(t *testing.T) {
	g := newGroup(t)
	require.Empty(t, g.alone(func(term *Term) {
		record, err := catalog.EncodeRecord(history()[0])
		require.NoError(t, err)
		require.NoError(t, term.raft.ApplyLog(raft.Log{Data: record, Extensions: stamp{Term: term.Number + 1}.on(record)}, 0).Error())
	}))
}

func TestOperationsAheadOfTheLogOutliveTheProcess(t *testing.T) {
	g, ops := newGroup(t), history()
	g.alone(func(term *Term) {
		applyAll(t, term, ops[:15])
		require.NoError(t, term.Sync()) // the rest are written over these
		early := catalog.NewTxn(0, catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: 2, Name: "shuffle_1_2_0.data"}}})
		require.ErrorIs(t, term.Apply(early).Err, block.ErrNotFound)
		applyAll(t, term, ops[15:snapshotAt])
		term.ahead.owed = nil
	})
	offline, err := Read(g.path("a"), "a")
	require.NoError(t, err)
	require.Equal(t, entriesAtSnapshot, entries(offline))
	for range 2 {
		require.Equal(t, entriesAtSnapshot, g.alone(func(*Term) {}))
	}
}
