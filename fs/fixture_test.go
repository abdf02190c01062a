package fs

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/node"
)

// These tests play the kernel: they call the handlers of an FS whose node runs in this process.

// fakeServer records the calls to the kernel.
type fakeServer struct {
	passthrough bool

	beforeInvalidate atomic.Pointer[func(byteRange)]

	mu      sync.Mutex
	calls   []string
	backing map[int32]bool
	lastID  int32
}

func (s *fakeServer) record(format string, args ...any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, fmt.Sprintf(format, args...))
	return nil
}

// take returns the notifications since it was last called.
func (s *fakeServer) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = nil
	return calls
}

func (s *fakeServer) InvalidateInode(inode uint64, offset, length int64) error {
	if hook := s.beforeInvalidate.Load(); hook != nil {
		(*hook)(byteRange{offset, length})
	}
	return s.record("invalidate %d at %d", inode, offset)
}

func (s *fakeServer) InvalidateEntry(_ uint64, name string) error {
	return s.record("invalidate %q", name)
}

func (s *fakeServer) StorePages(inode uint64, offset int64, _ []byte) error {
	return s.record("store %d at %d", inode, offset)
}

func (*fakeServer) RoundTrip() bool { return true }

func (s *fakeServer) Reply(id uint64, status fuse.Status) error {
	return s.record("reply to %d: %v", id, status)
}

func (s *fakeServer) RegisterBacking(*os.File) (int32, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.passthrough {
		return 0, syscall.EPERM
	}
	s.lastID++
	s.backing[s.lastID] = true
	return s.lastID, nil
}

func (s *fakeServer) UnregisterBacking(id int32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.backing, id)
	return nil
}

// fixture makes requests as one user.
type fixture struct {
	*FS
	t      *testing.T
	server *fakeServer
	uid    uint32
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	n, err := node.Start(context.Background(), node.Config{
		StateDir: filepath.Join(dir, "state"), SecretFile: filepath.Join(dir, "secret"), Listen: "127.0.0.1:0",
		Name: "a", Memory: 16 << 20, Timeout: 30 * time.Second, Log: log,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	fs, err := newFS(t.Context(), NodeOf(n.Files(), n.Commands(), func(cache *kcache.Cache) { n.SetKernelCache(cache) }), log)
	require.NoError(t, err)
	server := &fakeServer{backing: map[int32]bool{}}
	fs.kernel.server = server
	t.Cleanup(func() {
		require.Empty(t, fs.handles.files, "handles are left")
		require.Empty(t, server.backing, "backing files are left")
	})
	return fixture{FS: fs, t: t, server: server}
}

func (f fixture) as(uid uint32) fixture {
	f.uid = uid
	return f
}

func (f fixture) header(inode uint64) *fuse.InHeader {
	return &fuse.InHeader{NodeId: inode, Caller: fuse.Caller{Owner: fuse.Owner{Uid: f.uid, Gid: f.uid}, Pid: uint32(os.Getpid())}}
}

func (f fixture) ok(status fuse.Status) {
	f.t.Helper()
	require.Equal(f.t, fuse.OK, status)
}

func (f fixture) fails(errno syscall.Errno, status fuse.Status) {
	f.t.Helper()
	require.Equal(f.t, errno, syscall.Errno(status))
}

func (f fixture) tryLookup(name string) (out fuse.EntryOut, status fuse.Status) {
	status = f.Lookup(nil, f.header(fuse.FUSE_ROOT_ID), name, &out)
	return out, status
}

func (f fixture) lookup(name string) fuse.EntryOut {
	f.t.Helper()
	out, status := f.tryLookup(name)
	f.ok(status)
	return out
}

func (f fixture) stat(inode uint64) (out fuse.AttrOut) {
	f.t.Helper()
	f.ok(f.GetAttr(nil, &fuse.GetAttrIn{InHeader: *f.header(inode)}, &out))
	return out
}

func (f fixture) setAttr(inode uint64, set fuse.SetAttrInCommon) fuse.Status {
	set.InHeader = *f.header(inode)
	return f.SetAttr(nil, &fuse.SetAttrIn{SetAttrInCommon: set}, new(fuse.AttrOut))
}

// openFile is a file that the kernel has open.
type openFile struct {
	fixture
	inode uint64
	fuse.OpenOut
}

func (f fixture) tryCreate(name string, flags uint32) (openFile, fuse.Status) {
	var out fuse.CreateOut
	status := f.Create(nil, &fuse.CreateIn{InHeader: *f.header(fuse.FUSE_ROOT_ID), Flags: flags, Mode: 0o644}, name, &out)
	return openFile{f, out.NodeId, out.OpenOut}, status
}

func (f fixture) create(name string) openFile {
	f.t.Helper()
	file, status := f.tryCreate(name, syscall.O_WRONLY)
	f.ok(status)
	return file
}

func (f fixture) tryOpen(inode uint64, flags uint32) (openFile, fuse.Status) {
	file := openFile{fixture: f, inode: inode}
	status := f.Open(nil, &fuse.OpenIn{InHeader: *f.header(inode), Flags: flags}, &file.OpenOut)
	return file, status
}

func (f fixture) open(inode uint64, flags uint32) openFile {
	f.t.Helper()
	file, status := f.tryOpen(inode, flags)
	f.ok(status)
	return file
}

// put makes a file, and returns its inode.
func (f fixture) put(name, text string) uint64 {
	f.t.Helper()
	file := f.create(name)
	file.write(text)
	file.close()
	return file.inode
}

// cat reads a whole file by its name.
func (f fixture) cat(name string) string {
	f.t.Helper()
	file := f.open(f.lookup(name).NodeId, syscall.O_RDONLY)
	defer file.release()
	return file.read()
}

func (o openFile) write(text string) {
	o.t.Helper()
	_, status := o.Write(nil, &fuse.WriteIn{InHeader: *o.header(o.inode), Fh: o.Fh, Flags: syscall.O_APPEND}, []byte(text))
	o.ok(status)
}

func (o openFile) read() string {
	o.t.Helper()
	buffer := make([]byte, 100)
	result, status := o.Read(nil, &fuse.ReadIn{InHeader: *o.header(o.inode), Fh: o.Fh, Size: uint32(len(buffer))}, buffer)
	o.ok(status)
	data, status := result.Bytes(make([]byte, len(buffer)))
	o.ok(status)
	return string(data)
}

// lockOwner is the kernel's lock owner id for the process of every flush.
const lockOwner = 1

func (o openFile) flush() {
	o.t.Helper()
	o.ok(o.Flush(nil, &fuse.FlushIn{InHeader: *o.header(o.inode), Fh: o.Fh, LockOwner: lockOwner}))
}

func (o openFile) release() { o.Release(nil, &fuse.ReleaseIn{InHeader: *o.header(o.inode), Fh: o.Fh}) }

func (o openFile) close() {
	o.t.Helper()
	o.flush()
	o.release()
}
