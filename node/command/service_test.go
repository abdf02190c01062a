package command_test

import (
	"context"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/read"
)

// cluster is a master and its nodes. A call that it does not implement panics.
type cluster struct {
	command.Names
	command.Locations
	command.Admin
	command.Peers

	listed, current []*catalog.Entry
	copies          map[block.VersionID][]proto.Location
	uncached        []block.VersionID
	removed         []catalog.FileVersion
	drains          []error // the master's next answers
	left            bool
}

var self, other = block.Node{ID: "a", Name: "a"}, block.Node{ID: "b", Name: "b"}

func (c *cluster) service() *command.Service {
	return command.NewService(command.Config{
		Self: self, Names: c, Locations: c, Admin: c, Peers: c, Leave: func() error { c.left = true; return nil }, Stop: func() {},
	})
}

func file(name string, ino block.Ino, version block.VersionID) *catalog.Entry {
	return &catalog.Entry{
		Dirent: catalog.Dirent{Parent: block.Root, Name: name, Ino: ino},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Version: block.Version{ID: version}, BytesID: version},
	}
}

func (c *cluster) Report() {}

func (c *cluster) List(context.Context, block.Ino) ([]*catalog.Entry, error) {
	return slices.Clone(c.listed), nil
}

func (c *cluster) Lookup(_ context.Context, key catalog.Key) (proto.View, error) {
	for _, e := range c.current {
		if key == e.Key() || key == catalog.Self(e.Ino) {
			return proto.View{Entry: e}, nil
		}
	}
	return proto.View{}, block.ErrNotFound
}

func (c *cluster) ChangeOutsideKernel(_ context.Context, op catalog.Op) (proto.View, error) {
	c.removed = append(c.removed, *op.Remove.Only)
	return proto.View{}, nil
}

func (c *cluster) LocateAll(context.Context, []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	return c.copies, nil
}

func (c *cluster) UncacheAll(_ context.Context, ids []block.VersionID) error {
	c.uncached = ids
	return nil
}

func (c *cluster) Drain(_ context.Context, name string) (_ proto.DrainProgress, err error) {
	err, c.drains = c.drains[0], c.drains[1:]
	return proto.DrainProgress{Node: block.Node{ID: block.NodeID(name)}, Done: true}, err
}

func (c *cluster) Retire(block.Node) error { return block.ErrUnreachable }

func (c *cluster) Status(context.Context, bool) (proto.Status, error) {
	return proto.Status{Nodes: []proto.NodeStatus{{Node: self}, {Node: other}}}, nil
}

func (c *cluster) Audit(context.Context) (proto.Audit, error) { return proto.Audit{}, nil }

func (c *cluster) Scrub(_ context.Context, node block.Node, progress func(int, []string)) error {
	if node == other {
		return block.ErrUnreachable
	}
	progress(3, []string{"/bad"})
	return nil
}

func TestLocateFollowsBlocksThatChangeMeanwhile(t *testing.T) {
	replica, cached := proto.Location{Node: other}, proto.Location{Node: self, Role: block.Cached}
	c := &cluster{
		listed:  []*catalog.Entry{file("rdd_1_0", 10, 1), file("rdd_1_1", 11, 2), file("rdd_1_2", 12, 3), file("rdd_2_0", 13, 4)},
		current: []*catalog.Entry{file("rdd_1_0", 10, 5)},
		copies:  map[block.VersionID][]proto.Location{5: {cached, replica}, 3: {cached}, 4: {replica}},
	}
	group := block.Group{Family: block.RDDs, Number: 1}
	found, err := c.service().LocateMatching(t.Context(), block.Root, group.Has, false)
	require.NoError(t, err)
	require.Equal(t, []command.Located{
		{Entry: c.current[0], Copies: []proto.Location{replica, cached}}, {Entry: c.listed[2], Copies: []proto.Location{cached}},
	}, found)

	require.NoError(t, c.service().Uncache(t.Context(), block.Root, group))
	require.Equal(t, []block.VersionID{5}, c.uncached, "a cached copy stays if it is the last")
}

func TestOnlyTheVersionThatWasOpenedIsRemoved(t *testing.T) {
	c := &cluster{current: []*catalog.Entry{file("", block.Root, 0), file("x", 10, 2)}}
	remove := func(opened *read.Version, may bool) error {
		return c.service().RemoveIfCurrent(t.Context(), opened, catalog.Key{}, func(_, _ *catalog.Entry) bool { return may })
	}
	require.ErrorIs(t, remove(nil, true), block.ErrBusy)
	require.ErrorIs(t, remove(read.Empty(file("x", 10, 2)), false), block.ErrPermission)
	require.NoError(t, remove(read.Empty(file("x", 10, 1)), true))
	require.NoError(t, remove(read.Empty(file("gone", 11, 3)), true))
	require.Empty(t, c.removed)
	require.NoError(t, remove(read.Empty(file("x", 10, 2)), true))
	require.Equal(t, []catalog.FileVersion{{File: 10, Version: 2}}, c.removed)
}

func TestADrainEndsWithItsNodeGone(t *testing.T) {
	c := &cluster{drains: []error{nil, nil, nil, block.ErrNotFound, nil}}
	_, _, err := c.service().Drain(t.Context(), "b")
	require.ErrorIs(t, err, block.ErrUnreachable, "it did not answer, and is still listed")
	_, stop, err := c.service().Drain(t.Context(), "b")
	require.NoError(t, err, "it stopped before it could answer")
	require.Nil(t, stop)
	require.False(t, c.left)

	_, stop, err = c.service().Drain(t.Context(), "a")
	require.NoError(t, err)
	require.NotNil(t, stop)
	require.True(t, c.left)
}

func TestFsckNamesDamageAndTheNodesThatItCouldNotCheck(t *testing.T) {
	found, err := new(cluster).service().Fsck(t.Context(), false, func(int, int) {})
	require.NoError(t, err)
	require.Equal(t, 3, found.Checked)
	require.Equal(t, []proto.DamagedCopy{{Path: "/bad", Node: "a"}}, found.DamagedPaths)
	require.Equal(t, []string{"node b: " + block.ErrUnreachable.Error()}, found.Unchecked)
}
