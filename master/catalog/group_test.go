package catalog_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

var rdd3 = block.Group{Family: block.RDDs, Number: 3}

func TestRemoveGroupTakesOnlyItsFilesInOneDirectory(t *testing.T) {
	f := newFixture(t)
	dir := f.create(inRoot("rdd_3_9"), syscall.S_IFDIR)
	f.create(inRoot("rdd_3_8"), syscall.S_IFLNK)
	spared := []catalog.Key{inRoot("rdd_30_0"), inRoot("rdd_3_0.tmp"), inRoot("broadcast_3"), {Dir: dir, Name: "rdd_3_0"}}
	for _, at := range spared {
		f.put(at)
	}
	dropped := []block.VersionID{
		f.put(inRoot("rdd_03_1")).Version.ID, f.put(inRoot("rdd_3_0")).Version.ID, f.prepare(inRoot("rdd_3_0"), catalog.Pending{}),
	}

	require.Equal(t, catalog.Result{Dropped: dropped}, f.try(catalog.Op{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: rdd3}}))
	for _, at := range append(spared, inRoot("rdd_3_8")) {
		require.NotNil(t, f.Get(at), at.Name)
	}
	for _, id := range dropped {
		require.Nil(t, f.FileOf(id))
	}
	require.EqualValues(t, 5, f.Get(catalog.Self(block.Root)).Children)
}

func TestRemoveGroupTakesNothingIfOneBlockIsAnothers(t *testing.T) {
	f := newFixture(t)
	f.put(inRoot("rdd_3_0"))
	f.do(catalog.Op{SetAttr: &catalog.SetAttr{Ino: f.put(inRoot("rdd_3_1")).Ino, UID: new(uint32(7))}})
	before := entries(f.Catalog)
	result := f.try(catalog.Op{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: rdd3, Owner: new(uint32(0))}})
	require.ErrorIs(t, result.Err, block.ErrPermission)
	require.Equal(t, before, entries(f.Catalog))
}
