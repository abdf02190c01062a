package node

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// startAlone starts a node, which the tests have be its own faulty peer.
func startAlone(t *testing.T) *Node {
	dir := t.TempDir()
	n, err := Start(t.Context(), Config{
		StateDir: filepath.Join(dir, "state"), SecretFile: filepath.Join(dir, "secret"), Listen: "127.0.0.1:0",
		Host: "a", Memory: 1 << 20, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return n
}

func startWith[T any](t *testing.T, n *Node, stream string, first T) *wire.Conn {
	conn, err := n.endpoint.Open(n.endpoint.Addr(), stream, n.timeout)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, wire.Send(conn, first))
	return conn
}

var unsoundVersions = []block.Version{
	{ID: 1, Size: -1},
	{ID: 1, Size: math.MaxInt64},
	{ID: 1, Size: 1},
	{ID: 1, Unpacked: 1},
	{ID: 1, Level: math.MaxUint16},
}

func TestCallsAboutUnsoundVersionsAreRefused(t *testing.T) {
	n := startAlone(t)
	addr := n.endpoint.Addr()
	for _, v := range unsoundVersions {
		_, err := verifyCall.Call(n.endpoint, addr, 0, v)
		require.ErrorIs(t, err, block.ErrInvalid, "%+v", v)
		_, err = warmCall.Call(n.endpoint, addr, 0, master.View{Entry: &catalog.Entry{Inode: catalog.Inode{Version: v}}})
		require.ErrorIs(t, err, block.ErrInvalid, "%+v", v)
	}
	_, err := warmCall.Call(n.endpoint, addr, 0, master.View{})
	require.ErrorIs(t, err, block.ErrInvalid)
	_, err = syncCall.Call(n.endpoint, addr, 0, block.Version{ID: 1, Size: -1})
	require.ErrorIs(t, err, block.ErrInvalid)
}

func TestReadsOutsideAVersionAreRefused(t *testing.T) {
	n := startAlone(t)
	for _, req := range []readRequest{
		{Version: 1, Size: -1},
		{Version: 1, Size: 9, Offset: -1},
		{Version: 1, Size: 9, Length: -1},
		{Version: 1, Size: 9, Offset: 5, Length: 5},
		{Version: 1, Size: 9, Offset: math.MaxInt64, Length: math.MaxInt64},
	} {
		_, err := wire.Receive[readReply](startWith(t, n, readStream, req))
		require.ErrorIs(t, err, block.ErrInvalid, "%+v", req)
	}
}

func TestUnsoundReplicasAreRefused(t *testing.T) {
	n := startAlone(t)
	requireRefused := func(o offer, p piece) {
		o.Peer = n.self.ID
		conn := startWith(t, n, replicateStream, o)
		require.NoError(t, wire.Send(conn, p))
		_, err := wire.Receive[sealReply](conn)
		require.ErrorIs(t, err, block.ErrInvalid, "%+v, %+v", o, p)
	}
	sound, sealed := offer{Version: 1, Level: block.DefaultLevel}, piece{Seal: &seal{Version: block.Version{ID: 1}}}
	for _, p := range []piece{{Offset: -1}, {Length: -1}, {Length: block.ChunkSize + 1}, {Offset: block.MaxSize, Length: 1}, {Seal: &seal{}}} {
		requireRefused(sound, p)
	}
	for _, v := range unsoundVersions {
		requireRefused(sound, piece{Seal: &seal{Version: v}})
		requireRefused(offer{Version: 1, Level: block.DefaultLevel, Base: v}, sealed)
	}
	requireRefused(offer{Version: 1}, sealed)
	requireRefused(offer{Level: block.DefaultLevel}, sealed)
	require.Zero(t, n.store.State(1).Tiers)
}

func TestAHolderCanPointOnlyToACopyOfTheVersion(t *testing.T) {
	const id block.VersionID = 7
	dir := t.TempDir()
	sub := filepath.Join(dir, "blocks", "00")
	require.NoError(t, os.MkdirAll(sub, 0o700))
	opens := func(path string) bool {
		info, err := os.Stat(path)
		require.NoError(t, err)
		file := replyFor(path, info).open(id)
		defer file.Close()
		return file != nil
	}
	copied, outside, another := filepath.Join(sub, id.String()), filepath.Join(dir, id.String()), filepath.Join(sub, (id+1).String())
	for _, path := range []string{copied, outside, another} {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	require.NoError(t, os.Symlink(outside, copied+".link"))
	require.NoError(t, syscall.Mkfifo(copied+".fifo", 0o600))

	require.True(t, opens(copied))
	for _, path := range []string{outside, another, dir + "/blocks/../" + id.String(), copied + ".link", copied + ".fifo"} {
		require.False(t, opens(path), path)
	}
	require.Nil(t, readReply{Path: copied}.open(id), "a file of the same path in another container")
}
