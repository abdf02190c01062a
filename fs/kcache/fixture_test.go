package kcache

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// fakeKernel records notifications, and can make them wait.
type fakeKernel struct {
	mu   sync.Mutex
	sent []string
	gate chan struct{}

	lacksInodes atomic.Bool
}

func (k *fakeKernel) InvalidateAttr(inode uint64) bool {
	if k.lacksInodes.Load() {
		return false
	}
	k.notify(attrOf(inode))
	return true
}

func (k *fakeKernel) InvalidateName(dir uint64, name string) { k.notify(nameIn(dir, name)) }

func attrOf(inode uint64) string { return fmt.Sprint("attributes of ", inode) }

func nameIn(dir uint64, name string) string { return fmt.Sprint(dir, "/", name) }

func (k *fakeKernel) notify(what string) {
	k.mu.Lock()
	k.sent = append(k.sent, what)
	gate := k.gate
	k.mu.Unlock()
	if gate != nil {
		<-gate
	}
}

// stall keeps notifications from returning until resume is called.
func (k *fakeKernel) stall() (resume func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	gate := make(chan struct{})
	k.gate = gate
	return func() { close(gate) }
}

// take returns the notifications since it was last called, once all goroutines are waiting.
func (k *fakeKernel) take() []string {
	synctest.Wait()
	k.mu.Lock()
	defer k.mu.Unlock()
	sent := k.sent
	k.sent = nil
	return sent
}

type fixture struct {
	*Cache
	table  *inodes.Table
	kernel *fakeKernel
}

// run runs a test with a new cache and a fake clock.
func run(t *testing.T, test func(*testing.T, fixture)) {
	synctest.Test(t, func(t *testing.T) {
		table, kernel := inodes.NewTable(leasedDir(block.Root)), new(fakeKernel)
		test(t, fixture{New(table, kernel), table, kernel})
	})
}

func leasedFile(ino block.Ino) vfs.File {
	e := new(catalog.Entry)
	e.Ino, e.Mode = ino, syscall.S_IFREG|0o644
	return vfs.File{Entry: e, Extent: vfs.Extent{Content: 1}, Until: time.Now().Add(time.Second)}
}

func leasedDir(ino block.Ino) vfs.File {
	dir := leasedFile(ino)
	dir.Mode = syscall.S_IFDIR | 0o755
	return dir
}

func inRoot(name string) inodes.Dentry {
	return inodes.Dentry{DirID: inodes.RootID, Key: catalog.Key{Dir: block.Root, Name: name}}
}

func (f fixture) lookup(name string, file vfs.File) Entry {
	return f.Lookup(inRoot(name), file, f.Generation())
}

// statRoot has a thread ask for the root's attributes, and returns the root.
func (f fixture) statRoot(thread proc.Thread) *inodes.View {
	root := f.table.Get(inodes.RootID)
	f.GetAttr(root.Inode, root.Binding, leasedDir(block.Root), f.Generation(), thread)
	return &root
}

func (f fixture) open(in *inodes.Inode) { f.table.Bind(in, 1, inodes.Handle{ID: in.ID}) }
