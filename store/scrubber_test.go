package store

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestSmallCopiesAreScrubbedAlikeWithABatchAndWithout(t *testing.T) {
	for _, withBatch := range []bool{true, false} {
		f := newFixture(t, block.Space{Memory: 8 * page})
		put := func(l block.Level, size int) block.Version { return f.put(Spec{Level: l}, random(size)) }
		good := []block.Version{put(diskOnly, 0), put(diskOnly, 1), put(diskOnly, block.ChunkSize), put(memoryOnly, page+1)}
		flipped, short, missing := put(diskOnly, page+1), put(diskOnly, page), put(diskOnly, 1)
		f.flip(f.pathOf(flipped), page, 0)
		require.NoError(t, os.Truncate(f.pathOf(short), page-1))
		require.NoError(t, os.Remove(f.pathOf(missing)))

		scrubber := f.NewSmallScrubber()
		if !withBatch {
			scrubber.Close()
		}
		results := scrubber.Scrub(append([]block.Version{{}, missing, flipped, short}, good...))
		scrubber.Close()
		for i, want := range []error{block.ErrNotFound, block.ErrCorrupt, block.ErrCorrupt, block.ErrCorrupt, nil, nil, nil, nil} {
			require.ErrorIs(t, results[i], want, "version %d", i)
		}
		require.Len(t, f.Versions(), len(good))
	}
}
