package fs

import (
	"encoding/binary"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/internal/control"
)

// runOnRoot runs a command that must succeed, on a handle of the root directory.
func runOnRoot[Req, Rep any](f fixture, handle uint64, c control.Command[Req, Rep], req Req) Rep {
	f.t.Helper()
	body, err := codec.Marshal(req)
	require.NoError(f.t, err)
	var out fuse.IoctlOut
	in, page := &fuse.IoctlIn{InHeader: *f.header(fuse.FUSE_ROOT_ID), Fh: handle, Cmd: c.Number.Ioctl()}, make([]byte, control.PageSize)
	f.ok(f.Ioctl(nil, in, append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...), &out, page))
	reply, err := codec.Unmarshal[struct {
		Value Rep
		Err   *block.Error
	}](page[:out.Result])
	require.NoError(f.t, err)
	require.Nil(f.t, reply.Err)
	return reply.Value
}

func TestACommandsPutIsPublishedOnlyByItsCommit(t *testing.T) {
	f := newFixture(t)
	f.put("f", "old")
	for _, c := range []struct {
		commits bool
		want    string
	}{{false, "old"}, {true, "new"}} {
		var dir fuse.OpenOut
		f.ok(f.OpenDir(nil, nil, &dir))
		ticket := runOnRoot(f, dir.Fh, control.Begin, control.Beginning{Names: []string{"f"}})[0]
		entry := f.lookup(ticket)
		require.Equal(t, uint32(syscall.S_IFREG|0o200), f.stat(entry.NodeId).Mode)
		put := f.open(entry.NodeId, syscall.O_WRONLY)
		_, status := f.tryLookup(ticket)
		f.fails(syscall.ENOENT, status)
		put.write("new")
		put.close()
		require.Equal(t, "old", f.cat("f"))
		if c.commits {
			runOnRoot(f, dir.Fh, control.Commit, control.None{})
		}
		f.ReleaseDir(&fuse.ReleaseIn{Fh: dir.Fh})
		require.Equal(t, c.want, f.cat("f"))
	}
}
