package catalog

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// These tests use each part alone, with no Catalog.

func fileAt(name string, ino block.Ino, version block.VersionID) *Entry {
	return &Entry{
		Dirent{Parent: block.Root, Name: name, Ino: ino},
		Inode{Mode: syscall.S_IFREG, BytesID: version, Version: block.Version{ID: version, Level: block.DefaultLevel}},
	}
}

func TestUndoableMapGoesBackToWhereRecordingBegan(t *testing.T) {
	undo := new(undoLog)
	m := newUndoableMap[string, int](undo)
	m.set("changed", 1)
	m.set("deleted", 2)
	require.Empty(t, undo.steps)

	undo.recording = true
	m.set("changed", 3)
	m.set("changed", 4)
	m.delete("deleted")
	m.set("added", 5)
	m.delete("absent")
	undo.rollBack()
	require.Equal(t, map[string]int{"changed": 1, "deleted": 2}, m.rows)
	require.Zero(t, *undo)
}

func TestANameThatIsTooLongFindsNothing(t *testing.T) {
	x, longest := newIndex(new(undoLog)), strings.Repeat("x", MaxName)
	x.put(fileAt(longest, 2, 0))
	require.NotNil(t, x.get(Key{block.Root, longest}))
	for _, more := range []int{1, 1 << 8, 1 << 16} {
		require.Nil(t, x.get(Key{block.Root, longest + strings.Repeat("x", more)}))
	}
}

func TestIndexFindsEntriesThatShareAPlaceInItsCache(t *testing.T) {
	x := newIndex(new(undoLog))
	first, second := fileAt("first", 2, 10), fileAt("second", 2+cachedEntries, 11)
	x.put(first)
	x.put(second)
	require.Equal(t, first, x.get(first.Key()))
	require.Equal(t, first, x.byIno(first.Ino))
	x.remove(first)
	require.Nil(t, x.byIno(first.Ino))
	require.Nil(t, x.get(first.Key()))
	require.Equal(t, second, x.byIno(second.Ino))
}

func TestExpiryQueueGivesDueFilesInBoundedBatches(t *testing.T) {
	q := newExpiryQueue()
	for ino, span := range map[block.Ino]time.Duration{2: 30, 3: 10, 4: 20, 5: 31} {
		e := fileAt("f", ino, 0)
		e.TTL = &block.TTL{Span: span}
		q.add(e)
	}
	q.add(fileAt("for ever", 6, 0))
	require.Equal(t, []expiry{{10, 3}, {20, 4}}, q.due(expiry{}, 30, 2))
	require.Equal(t, []expiry{{30, 2}}, q.due(expiry{20, 5}, 30, 2))
}

func TestVersionTableKeepsAReplacedVersionOnlyInAFallback(t *testing.T) {
	versions, old, next := newVersionTable(new(undoLog)), fileAt("f", 2, 10), fileAt("f", 2, 11)
	versions.add(10, 2)
	versions.add(11, 2)
	var result Result
	versions.supersede(old, next, &Observed{}, &result)
	require.Empty(t, result.Dropped)
	require.Zero(t, versions.fileOf(10))
	require.True(t, versions.keeps(10))
	require.Equal(t, Fallback{File: 2, Entry: &old.Inode}, versions.fallbackWith(10))

	versions.dropFallback(2, &result)
	require.Equal(t, []block.VersionID{10}, result.Dropped)
	require.False(t, versions.keeps(10))
}

func TestPairTablePairsAFileOnceUntilItIsReleased(t *testing.T) {
	undo := new(undoLog)
	pairs, names, data := newPairTable(undo), newTree(undo), fileAt("shuffle_1_2_0.data", 2, 10)
	names.put(data)
	pairsWithNewIndex := func() bool {
		index := fileAt("shuffle_1_2_0.index", 3, 11)
		pairs.pairByName(names, index, index.Key(), &Observed{})
		return Paired(data, index)
	}
	require.True(t, pairsWithNewIndex())
	require.False(t, pairsWithNewIndex())
	pairs.release(data.Ino)
	require.True(t, pairsWithNewIndex())
}

func TestHistoryBoundsItsStartsAndItsRuns(t *testing.T) {
	var h history
	for now := range int64(keptStarts + 10) {
		var err error
		h, err = h.withNewRun("ours", now)
		require.NoError(t, err)
	}
	require.Len(t, h.Starts, keptStarts)
	require.Equal(t, Position{Run: keptStarts + 10, Started: keptStarts + 9}, h.position())

	h.Runs = maxRuns
	_, err := h.withNewRun("ours", 0)
	require.ErrorIs(t, err, block.ErrTooLarge)
	require.ErrorIs(t, h.startGeneration(Position{}, time.Unix(1, 0)), block.ErrTooLarge)
}
