package journal

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// use opens the journal in a directory, for as long as some work takes.
func use(t *testing.T, dir string, work func(*Journal)) *catalog.Catalog {
	t.Helper()
	c := catalog.New()
	j, err := Open(dir, "node", c, quiet)
	require.NoError(t, err)
	defer func() { require.NoError(t, j.Close()) }()
	work(j)
	return c
}

func applyAll(t *testing.T, j *Journal, ops []*catalog.Op) {
	t.Helper()
	for _, op := range ops {
		require.NoError(t, j.Apply(op).Err)
	}
}

func TestReopeningReplaysTheLog(t *testing.T) {
	dir := t.TempDir()
	use(t, dir, func(j *Journal) {
		applyAll(t, j, history()[:snapshotAt])
		require.ErrorIs(t, j.Apply(&catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: block.Root, Name: "dir"}}}).Err, block.ErrIsDir)
	})
	require.Equal(t, entriesAtSnapshot, entries(use(t, dir, func(*Journal) {})))
}

func TestReopeningReadsASnapshotAndTheLogAfterIt(t *testing.T) {
	dir, ops := t.TempDir(), history()
	use(t, dir, func(j *Journal) {
		cfg := j.raft.ReloadableConfig()
		cfg.TrailingLogs = 1
		require.NoError(t, j.raft.ReloadConfig(cfg))
		applyAll(t, j, ops[:snapshotAt])
		require.NoError(t, j.raft.Snapshot().Error())
		applyAll(t, j, ops[snapshotAt:len(ops)-1])

		first, err := j.log.FirstIndex()
		require.NoError(t, err)
		require.Greater(t, first, uint64(snapshotAt), "the log alone must not be enough")
	})
	reopened := use(t, dir, func(j *Journal) { applyAll(t, j, ops) }) // all but the last are repeats
	require.Equal(t, entries(replay(t, ops)), entries(reopened))
}

func TestRecordOfANewerFormatStopsTheJournal(t *testing.T) {
	dir, ops := t.TempDir(), history()
	use(t, dir, func(j *Journal) {
		record, err := encode(ops[0])
		require.NoError(t, err)
		record[0] = catalog.Format + 1
		require.NoError(t, j.raft.Apply(record, 0).Error())
		require.ErrorIs(t, j.Apply(ops[0]).Err, block.ErrRefused)
		require.Error(t, j.raft.Snapshot().Error(), "a snapshot would bury the record")
	})
	_, err := Open(dir, "node", catalog.New(), quiet)
	require.ErrorIs(t, err, block.ErrRefused)
}
