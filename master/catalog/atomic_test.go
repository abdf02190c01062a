package catalog_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func (f *fixture) setAtomicity(ino block.Ino, atomicity catalog.Atomicity) {
	f.do(catalog.Op{SetAtomicity: &catalog.SetAtomicity{Ino: ino, Atomicity: atomicity}})
}

func (f *fixture) isAtomic(at catalog.Key) bool {
	isAtomic, err := catalog.IsAtomic(at, f.Get(at).Atomicity, func(key catalog.Key) (*catalog.Entry, error) { return f.Get(key), nil })
	require.NoError(f.t, err)
	return isAtomic
}

func TestTheNearestSettingOfAtomicDecidesAndThenTheName(t *testing.T) {
	f := newFixture(t)
	dir := f.create(inRoot("dir"), syscall.S_IFDIR)
	model, blockID := f.put(catalog.Key{Dir: dir, Name: "model.pt"}), f.put(catalog.Key{Dir: dir, Name: "rdd_1_1"})
	both := func() [2]bool {
		f.restore()
		return [2]bool{f.isAtomic(model.Key()), f.isAtomic(blockID.Key())}
	}
	require.Equal(t, [2]bool{false, true}, both())
	f.setAtomicity(block.Root, catalog.Atomic)
	require.Equal(t, [2]bool{true, true}, both())
	f.setAtomicity(dir, catalog.NotAtomic)
	require.Equal(t, [2]bool{false, false}, both())
	f.setAtomicity(model.Ino, catalog.Atomic)
	require.Equal(t, [2]bool{true, false}, both())
	f.setAtomicity(dir, catalog.AtomicityUnset)
	require.Equal(t, [2]bool{true, true}, both())

	unknown := catalog.Op{SetAtomicity: &catalog.SetAtomicity{Ino: dir, Atomicity: catalog.NotAtomic + 1}}
	require.ErrorIs(t, f.try(unknown).Err, block.ErrInvalid)
}
