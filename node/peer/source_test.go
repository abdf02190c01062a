package peer

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/internal/storetest"
)

func TestASourceKeepsARemovedVersion(t *testing.T) {
	for _, host := range []string{"server", "client"} {
		t.Run("on the host of the "+host, func(t *testing.T) {
			p, data := newPair(t), storetest.Random(chunk+100)
			v, holder := p.put(1, block.Replica, data), p.server
			holder.Host = host
			src := p.client.Source(context.Background(), holder, v, time.Minute)
			defer src.Release()
			require.NoError(t, src.Request(0, 0, true))
			p.store.Drop(v.ID)

			got := make([]byte, 100)
			require.NoError(t, src.Request(chunk, 100, true))
			require.NoError(t, src.ReadChunk(got, chunk))
			require.Equal(t, data[chunk:], got)
			require.NoError(t, src.ReadPart(got, 7))
			require.Equal(t, data[7:107], got)
			require.Equal(t, host == "client", p.sentByServer() == 0, "only a file on this host spares the network")

			late := p.client.Source(context.Background(), holder, v, time.Minute)
			defer late.Abort()
			require.ErrorIs(t, late.Request(0, 0, true), block.ErrNotFound)
		})
	}
}

func TestPartOfADamagedChunkIsRefusedAndItsHolderCanBeTold(t *testing.T) {
	p := newPair(t)
	v, holder := storetest.Version(1, storetest.Random(100)), p.server
	storetest.Put(t, p.store, v, block.Replica, storetest.Random(100))
	for _, holder.Host = range []string{"server", "client"} {
		src := p.client.Source(context.Background(), holder, v, time.Minute)
		require.ErrorIs(t, src.ReadPart(make([]byte, 5), 7), block.ErrCorrupt)
		src.Abort()
	}
	require.NotZero(t, p.store.State(v.ID).Tiers)
	p.client.ReportDamage(holder, v)
	require.Eventually(t, func() bool { return p.store.State(v.ID).Tiers == 0 }, time.Minute, time.Millisecond)
}

func TestABatchHasZerosForWhatIsMissing(t *testing.T) {
	p := newPair(t)
	versions := []block.Version{p.put(1, block.Replica, []byte("one")), {ID: 2, Size: 2}, p.put(3, block.Cached, []byte("three"))}
	got := bytes.Repeat([]byte("?"), 10)
	require.NoError(t, p.client.ReadBatch(p.server, versions, got))
	require.Equal(t, "one\x00\x00three", string(got))
	require.Error(t, p.client.ReadBatch(p.server, slices.Repeat(versions, 22), make([]byte, 220)))
	require.Error(t, p.client.ReadBatch(p.server, []block.Version{{ID: 2, Size: chunk}, versions[0]}, make([]byte, chunk+3)))
}

func TestItsContextEndsTheWaitForAFrozenHolder(t *testing.T) {
	p := newPair(t)
	p.serverCfg.Endpoint.HandleStream(readStream, func(conn *wire.Conn) error {
		conn.SetTimeout(0)
		_ = conn.ReadFull(make([]byte, chunk)) // until the reader hangs up
		return io.EOF
	})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()

	for name, addr := range map[string]string{"before the handshake": silent.Addr().String(), "after it": p.server.Addr} {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		src := p.client.Source(ctx, block.Node{Addr: addr}, block.Version{ID: 1, Size: 1}, time.Hour)
		require.Error(t, src.Request(0, 0, true), name)
		require.Error(t, ctx.Err(), name)
		src.Abort()
		cancel()
	}
}

func TestAHolderCanPointOnlyToACopyOfTheVersion(t *testing.T) {
	const id block.VersionID = 7
	dir := t.TempDir()
	sub := filepath.Join(dir, "blocks", "00")
	require.NoError(t, os.MkdirAll(sub, 0o700))
	opens := func(path string) bool {
		info, err := os.Stat(path)
		require.NoError(t, err)
		file, ok := openHoldersFile(pathReply(path, info), id)
		file.Close()
		return ok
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
	_, ok := openHoldersFile(readReply{Path: copied}, id)
	require.False(t, ok, "a file of the same path in another container")
}
