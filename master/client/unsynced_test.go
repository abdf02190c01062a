package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

func TestAChangeIsKeptUntilHeartbeatsShowItDurable(t *testing.T) {
	var u unsynced
	l := session.New(nil, 0, nil).NewLink("", proto.RegisterReply{}, func() {})
	heartbeat := func(latest, durable uint64) []uint64 {
		u.forgetDurable(u.count(), catalog.Position{Changes: latest}, catalog.Position{Changes: durable})
		return u.ids()
	}
	require.NoError(t, u.note(l, acknowledged{id: 1}))
	require.Equal(t, []uint64{1}, heartbeat(10, 5))
	require.NoError(t, u.note(l, acknowledged{id: 2}))
	require.Equal(t, []uint64{1, 2}, heartbeat(20, 9))
	require.Equal(t, []uint64{2}, heartbeat(20, 10))
	require.Empty(t, heartbeat(20, 20))

	l.End()
	require.ErrorIs(t, u.note(l, acknowledged{id: 3}), block.ErrUnregistered, "the next registration may lack it")
}
