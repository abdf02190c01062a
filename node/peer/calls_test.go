package peer

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func TestSyncNeedsAReplicaThatIsReallyThere(t *testing.T) {
	p := newPair(t)
	v := p.put(1, block.Replica, []byte("x"))
	require.ErrorIs(t, p.client.SyncVersion(t.Context(), v), block.ErrIO)
	p.locations = []proto.Location{{Node: p.server}}
	require.NoError(t, p.client.SyncVersion(t.Context(), v))
	p.store.Drop(v.ID)
	require.ErrorIs(t, p.client.SyncVersion(t.Context(), v), block.ErrIO)
}

func TestUncacheDropsOnlyCachedCopies(t *testing.T) {
	p, ids := newPair(t), []block.VersionID{1, 2, 3}
	p.put(1, block.Replica, []byte("x"))
	p.put(2, block.Cached, []byte("y"))
	require.NoError(t, p.client.UncacheAll(t.Context(), ids))
	found, err := p.client.FindCopies(t.Context(), ids)
	require.NoError(t, err)
	require.Equal(t, map[block.VersionID][]proto.Location{1: {{Node: p.server, Tiers: block.Disk}}}, found)
}

var unsoundVersions = []block.Version{
	{ID: 1, Size: -1},
	{ID: 1, Size: math.MaxInt64},
	{ID: 1, Size: 1},
	{ID: 1, Uncompressed: 1},
	{ID: 1, Level: math.MaxUint16},
}

func TestCallsAboutUnsoundVersionsAreRefused(t *testing.T) {
	p := newPair(t)
	endpoint, addr := p.client.cfg.Endpoint, p.server.Addr
	for _, v := range unsoundVersions {
		_, err := proto.VerifyReplicaCall.Call(endpoint, addr, 0, v)
		require.ErrorIs(t, err, block.ErrInvalid, "%+v", v)
		// The encoding of an entry is not for unsound ones, so this call stays within the server.
		_, err = warmCall.Call(p.serverCfg.Endpoint, addr, 0, proto.View{Entry: &catalog.Entry{Inode: catalog.Inode{Version: v}}})
		require.ErrorIs(t, err, block.ErrInvalid, "%+v", v)
	}
	_, err := warmCall.Call(endpoint, addr, 0, proto.View{})
	require.ErrorIs(t, err, block.ErrInvalid)
	_, err = proto.SyncReplicaCall.Call(endpoint, addr, 0, block.Version{ID: 1, Size: -1})
	require.ErrorIs(t, err, block.ErrInvalid)
}

func TestReadsOutsideAVersionAreRefused(t *testing.T) {
	p := newPair(t)
	for _, req := range []readRequest{
		{Version: 1, Size: -1},
		{Version: 1, Size: 9, Offset: -1},
		{Version: 1, Size: 9, Length: -1},
		{Version: 1, Size: 9, Offset: 5, Length: 5},
		{Version: 1, Size: 9, Offset: math.MaxInt64, Length: math.MaxInt64},
	} {
		_, err := wire.Receive[readReply](begin(p, readStream, req))
		require.ErrorIs(t, err, block.ErrInvalid, "%+v", req)
	}
}

func TestUnsoundReplicasAreRefused(t *testing.T) {
	p := newPair(t)
	requireRefused := func(o Offer, next piece) {
		o.Peer = p.server.ID
		conn := begin(p, replicateStream, o)
		require.NoError(t, wire.Send(conn, next))
		_, err := wire.Receive[sealReply](conn)
		require.ErrorIs(t, err, block.ErrInvalid, "%+v, %+v", o, next)
	}
	sound, sealed := Offer{Version: 1, Level: block.DefaultLevel}, piece{Seal: &Seal{Version: block.Version{ID: 1}}}
	for _, next := range []piece{{Offset: -1}, {Length: -1}, {Length: chunk + 1}, {Offset: block.MaxSize, Length: 1}, {Seal: &Seal{}}} {
		requireRefused(sound, next)
	}
	for _, v := range unsoundVersions {
		requireRefused(sound, piece{Seal: &Seal{Version: v}})
		requireRefused(Offer{Version: 1, Level: block.DefaultLevel, Base: v}, sealed)
	}
	requireRefused(Offer{Version: 1}, sealed)
	requireRefused(Offer{Level: block.DefaultLevel}, sealed)
	require.Zero(t, p.store.State(1).Tiers)
}
