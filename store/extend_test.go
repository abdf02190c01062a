package store

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestAppendCostsWhatItAdds(t *testing.T) {
	f, head, tail := newFixture(t, block.Space{}), random(8*page), random(page)
	base := f.put(Spec{Level: diskOnly}, head)
	d, id := f.extend(base)
	require.NoError(t, d.WriteAt(tail, AtEnd))
	require.NoError(t, d.Seal(id))
	d.Close()

	require.EqualValues(t, 9*page, f.Usage().Used.Disk)
	f.requireCopy(base.ID, head)
	f.Drop(base.ID)
	f.requireCopy(id, slices.Concat(head, tail))
}

func TestWithdrawnAppendLeavesItsBaseAsItWas(t *testing.T) {
	f := newFixture(t, block.Space{Memory: 8 * page})
	base := f.put(Spec{Level: memoryAndDisk}, random(page))
	before := f.Usage().Used
	d, id := f.extend(base)
	require.NoError(t, d.WriteAt(random(4*page), AtEnd))
	require.NoError(t, d.Seal(id))
	d.Unseal()
	d.Close()

	r := f.reader(base)
	defer r.Close()
	require.True(t, r.TryPassthrough())
	require.Equal(t, before, f.Usage().Used)
}

func TestReaderOfADraftOutlastsIt(t *testing.T) {
	f := newFixture(t, block.Space{})
	d, _ := f.extend(f.put(Spec{Level: diskOnly}, []byte("head")))
	require.NoError(t, d.WriteAt([]byte("tail"), AtEnd))
	r, err := d.Reader()
	require.NoError(t, err)
	defer r.Close()
	d.Close()
	requireStartsWith(t, r.File, []byte("headtail"))
}
