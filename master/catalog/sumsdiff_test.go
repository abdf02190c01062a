package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// sparse returns a version of holes.
func sparse(chunks int) block.Version {
	size := int64(chunks) * block.ChunkSize
	v := block.Version{Level: block.DefaultLevel, Size: size, Sums: block.MakeSums(size)}
	for chunk := range chunks {
		v.Sums.Set(chunk, block.HoleSum())
	}
	return v
}

func TestShortenedPrepareMakesTheSameVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		current := f.put(target)
		for range 4 {
			next := sparse(rapid.IntRange(100, 200).Draw(t, "chunks"))
			next.ID = block.VersionID(f.now)
			copy(next.Sums, current.Version.Sums)
			for _, chunk := range rapid.SliceOfN(rapid.IntRange(0, next.Sums.Len()-1), 0, 20).Draw(t, "changed") {
				next.Sums.Set(chunk, block.Sum(f.now+int64(chunk)))
			}
			short := (&catalog.Prepare{Ino: current.Ino, Pending: catalog.Pending{Version: next}}).Shortened(current.Version)
			require.Empty(t, short.Pending.Version.Sums)
			f.do(catalog.Op{Prepare: short})
			f.publish(next.ID)
			current = f.Get(target)
			require.Equal(t, next, current.Version)
		}
	})
}

func TestDifferenceThatDoesNotFitIsRefused(t *testing.T) {
	f := newFixture(t)
	current, next := f.put(target), sparse(100)
	next.ID = 1
	short := (&catalog.Prepare{Ino: current.Ino, Pending: catalog.Pending{Version: next}}).Shortened(current.Version)
	for _, first := range []int{-1, 100} {
		short.Diff.Changed = []catalog.SumsRange{{First: first, Sums: block.MakeSums(1)}}
		require.ErrorIs(t, f.try(catalog.Op{Prepare: short}).Err, block.ErrInvalid)
	}
	short.Diff.Changed = nil
	f.put(target)
	require.ErrorIs(t, f.try(catalog.Op{Prepare: short}).Err, catalog.ErrStaleDiff)
	require.Nil(t, f.Get(target).Pending)
}
