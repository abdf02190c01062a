package store

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestALengthenedFileIsChargedUntilItsLastReaderCloses(t *testing.T) {
	f, head, tail := newFixture(t, block.Space{}), random(page), random(2*page)
	base := f.put(Spec{Level: diskOnly}, head)
	r, lagging := f.reader(base), f.reader(base)
	require.True(t, r.TryPassthrough() && lagging.TryPassthrough())
	require.NoError(t, r.Lengthen(tail[:page], page))
	f.requireCopy(base.ID, head)

	f.Drop(base.ID)
	require.ErrorIs(t, lagging.Lengthen(random(2*page), page), block.ErrInvalid, "other bytes")
	require.ErrorIs(t, lagging.Lengthen(tail, 3*page), block.ErrInvalid, "a gap")
	require.NoError(t, lagging.Lengthen(tail, page))
	requireStartsWith(t, r.File, slices.Concat(head, tail))
	require.EqualValues(t, 3*page, f.Usage().Used.Disk)
	r.Close()
	lagging.Close()
	require.Zero(t, f.Usage().Used.Disk)
}

func TestLengtheningEvictsNoReplica(t *testing.T) {
	f, other := newFixture(t, block.Space{Memory: 4 * page}), random(2*page)
	kept := f.put(Spec{Level: memoryOnly}, other)
	r := f.reader(f.put(Spec{Level: memoryOnly}, random(page)))
	defer r.Close()
	require.ErrorIs(t, r.Lengthen(random(2*page), page), block.ErrNoSpace)
	require.NoError(t, r.Lengthen(random(page), page))
	f.requireCopy(kept.ID, other)
}

func TestLengtheningByZerosTakesNoSpace(t *testing.T) {
	f, head, zeros := newFixture(t, block.Space{}), random(page), make([]byte, block.ChunkSize)
	r := f.reader(f.put(Spec{Level: diskOnly}, head))
	defer r.Close()
	require.NoError(t, r.Lengthen(zeros, page))
	requireStartsWith(t, r.File, slices.Concat(head, zeros))
	require.EqualValues(t, page, f.Usage().Used.Disk)
}
