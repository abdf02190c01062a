package master

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// stopSyncing makes the changes from now on look unsynced, and returns a function that undoes them as
// a power cut would.
func (c *cluster) stopSyncing() (cutPower func()) {
	synced := filepath.Join(c.t.TempDir(), "synced")
	c.stopMaster()
	require.NoError(c.t, os.CopyFS(synced, os.DirFS(c.dir)))
	c.startMaster()
	serve(c.server, proto.HeartbeatCall, func(l *Leader) *heartbeats { return l.heartbeats }, func(h *heartbeats, caller sessions.Caller, req proto.HeartbeatRequest) (proto.HeartbeatReply, error) {
		reply, err := h.heartbeat(caller, req)
		reply.Durable = catalog.Position{}
		return reply, err
	})
	return func() {
		c.stopMaster()
		c.dir = synced
		c.startMaster()
	}
}

func TestALaterFsyncFailsForWhatAPowerCutHasUndone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	dir, otherDir, changed, rewritten := a.mkdir("dir"), a.mkdir("other"), a.put("x", "DISK_ONLY").File, a.put("y", "DISK_ONLY").File
	cutPower := c.stopSyncing()
	for _, file := range []block.Ino{changed, rewritten} {
		a.change(catalog.Op{SetAttr: &catalog.SetAttr{Ino: file, UID: new(uint32(7))}})
	}
	open := a.beginPut("open")
	closed, _, _ := a.mustDefer(dir)
	a.prepare(closed, "DISK_ONLY")
	require.NoError(t, a.Claims.Release(t.Context(), closed, true))
	cutPower()
	require.Nil(t, a.findAfresh("open"))

	require.NoError(t, a.Names.Sync(t.Context()))
	a.Names.NoteRewrite(rewritten)
	for file, fails := range map[block.Ino][2]bool{
		open.File: {true, true}, closed.File: {true, true}, dir: {true}, changed: {true}, rewritten: {}, otherDir: {},
	} {
		for _, want := range fails {
			require.Equal(t, want, errors.Is(a.Names.CheckUndone(t.Context(), file), block.ErrIO), "file %d", file)
		}
	}
}

// findAfresh is find, after a new registration.
func (m *member) findAfresh(name string) *catalog.Entry {
	m.Reregister()
	return m.find(name)
}

func TestASyncThatWaitsThroughAPowerCutFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	cutPower := c.stopSyncing()
	a.mkdir("dir")
	require.NotNil(t, a.findAfresh("dir"), "a registration with the same leader makes nothing durable")

	waiting := make(chan struct{})
	noteWaiting := sync.OnceFunc(func() { close(waiting) })
	serve(c.server, proto.SyncCall, func(l *Leader) *collector { return l.collector }, func(*collector, sessions.Caller, proto.None) (proto.None, error) {
		noteWaiting()
		return proto.None{}, block.ErrBusy
	})
	result := make(chan error)
	go func() { result <- a.Names.Sync(t.Context()) }()
	<-waiting
	cutPower()
	require.ErrorIs(t, <-result, block.ErrIO)
}
