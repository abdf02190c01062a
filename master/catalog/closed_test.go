package catalog_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func TestAFileIsOpenFromACheckpointUntilItsNodeClosesIt(t *testing.T) {
	f := newFixture(t)
	file := f.create(inRoot("log"), syscall.S_IFREG)
	openOn := func() block.NodeID {
		f.restore()
		return f.Get(catalog.Self(file)).OpenOn
	}
	publish := func(id block.VersionID, writer block.NodeID) {
		f.do(catalog.Op{Prepare: &catalog.Prepare{Ino: file, Pending: catalog.Pending{Version: block.Version{ID: id, Level: diskOnly2}, OpenOn: writer}}})
		f.restore()
		f.do(catalog.Op{Resolve: &catalog.Resolve{Ino: file, Version: id, Publish: true}})
	}
	publish(1001, "a")
	f.do(catalog.Op{MarkClosed: &catalog.MarkClosed{File: file, Node: "b"}})
	require.EqualValues(t, "a", openOn())
	f.do(catalog.Op{MarkClosed: &catalog.MarkClosed{File: file, Node: "a"}})
	require.Empty(t, openOn())
	publish(1002, "a")
	publish(1003, "")
	require.Empty(t, openOn())
}
