package master

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// keepAsking has answers race with revocations, until the test ends.
func (m *member) keepAsking(keys ...catalog.Key) {
	var asking sync.WaitGroup
	m.t.Cleanup(asking.Wait)
	asking.Go(func() {
		for ctx := m.t.Context(); task.Sleep(ctx, 50*time.Microsecond); {
			for _, key := range keys {
				_, _ = m.Names.Lookup(ctx, key)
			}
			_, _ = m.Names.List(ctx, block.Root)
		}
	})
}

func TestNoNodeSeesAnEntryAsItWasBeforeAChange(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	members := []*member{c.join("a"), c.join("b"), c.join("c")}
	names := []string{"x", "y"}
	file := members[0].change(catalog.Op{Create: members[0].creation(names[0])}).Ino
	for _, m := range members {
		m.keepAsking(inRoot(names[0]), catalog.Self(file), inRoot(names[1]))
	}
	for round := range uint32(150) {
		changer, from, to := members[round%3], names[round%2], names[1-round%2]
		changer.change(catalog.Op{Rename: &catalog.Rename{From: inRoot(from), To: inRoot(to)}})
		for _, m := range members {
			require.Nil(t, m.find(from))
			listed, err := m.Names.List(t.Context(), block.Root)
			require.NoError(t, err)
			require.Len(t, listed, 1)
			require.Equal(t, to, listed[0].Name)
		}
		changer.change(catalog.Op{SetAttr: &catalog.SetAttr{Ino: file, UID: new(round + 1)}})
		for _, m := range members {
			require.Equal(t, round+1, m.find(to).UID)
		}
	}
}

// lease returns once the member has a name in its cache.
func (m *member) lease(name string) {
	eventually(m.t, "the name is cached", func() bool {
		_, _ = m.Names.Lookup(context.Background(), inRoot(name))
		_, cached := m.Names.Peek(inRoot(name))
		return cached
	})
}

func TestChangeWaitsOutASilentLeaseHolder(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	a.put("x", "DISK_ONLY")
	b.lease("x")
	b.fallSilent()
	a.change(catalog.Op{Remove: &catalog.Remove{At: inRoot("x")}})
	_, cached := b.Names.Peek(inRoot("x"))
	require.False(t, cached)
}

func TestRestartedMasterWaitsOutTheLeasesOfTheLast(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	a.put("x", "DISK_ONLY")
	b.lease("x")
	b.fallSilent()
	c.restartMaster()
	a.change(catalog.Op{Remove: &catalog.Remove{At: inRoot("x")}})
	_, cached := b.Names.Peek(inRoot("x"))
	require.False(t, cached)
}

func TestNodeThatCannotBeCalledGetsNoLeaseUntilItCan(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	leased := func() bool {
		b.find("other")
		b.find("x")
		_, cached := b.Names.Peek(inRoot("other"))
		return cached
	}
	a.put("other", "DISK_ONLY")
	eventually(t, "b caches the name", leased)
	proto.RevokeCall.Handle(b.endpoint, func(proto.RevokeRequest) (proto.RevokeReply, error) { return proto.RevokeReply{}, block.ErrUnreachable })
	a.change(catalog.Op{Create: a.creation("x")})
	require.NotNil(t, b.find("x"))
	require.False(t, leased())
	a.change(catalog.Op{Remove: &catalog.Remove{At: inRoot("x")}})
	require.Nil(t, b.find("x"))

	proto.RevokeCall.Handle(b.endpoint, func(proto.RevokeRequest) (proto.RevokeReply, error) { return proto.RevokeReply{}, nil })
	eventually(t, "b caches the name again", leased)
}
