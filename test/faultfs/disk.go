package faultfs

import (
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// All changes to the disk come through the kernel, so its caches never go stale.
const cacheTime = time.Hour

// Op is a kind of call.
type Op string

// The kinds of call.
const (
	Lookup   Op = "lookup"
	Stat     Op = "stat"
	StatFS   Op = "statfs"
	Open     Op = "open"
	Read     Op = "read"
	List     Op = "list"
	Create   Op = "create"
	Mkdir    Op = "mkdir"
	Link     Op = "link"
	Rename   Op = "rename"
	Remove   Op = "remove"
	Write    Op = "write"
	SetAttr  Op = "setattr"
	Allocate Op = "allocate"
	Sync     Op = "sync"
)

// Allocates reports whether a full disk can refuse the call.
func (op Op) Allocates() bool {
	return op == Create || op == Mkdir || op == Link || op == Rename || op == Write || op == Allocate
}

// Changes reports whether the call changes what a power cut can leave.
func (op Op) Changes() bool { return op.Allocates() || op == Remove || op == SetAttr || op == Sync }

// Call is a request that the kernel could not answer from its caches.
type Call struct {
	Op   Op
	Path string // from the root of the disk
}

// Disk is a mounted image.
type Disk struct {
	dir    string
	server *fuse.Server

	mu        sync.Mutex
	intercept func(Call) syscall.Errno
	inodes    []*inode // by id
	listings  map[uint64][]fuse.DirEntry
	unsynced  []change
	clock     uint64
	capacity  int64 // in pages, or unlimited
}

// Mount shows a copy of an image at a directory.
func Mount(dir string, image Image) (*Disk, error) {
	root := imageAfterCut(image.root, nil, KeepAll).root
	root.id, root.path = fuse.FUSE_ROOT_ID, "."
	d := &Disk{dir: dir, inodes: []*inode{fuse.FUSE_ROOT_ID: root}, listings: map[uint64][]fuse.DirEntry{}, capacity: unlimited}
	var err error
	if d.server, err = fuse.NewServer(handlers{fuse.NewDefaultRawFileSystem(), d}, dir, &fuse.MountOptions{
		Name: "faultfs", MaxWrite: 1 << 20, DirectMountStrict: true, DisableXAttrs: true, DisableReadDirPlus: true, DisableSplice: true,
		ExtraCapabilities:    fuse.CAP_DIRECT_IO_ALLOW_MMAP,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH, // which would count as a level of stacking
	}); err != nil {
		return nil, err
	}
	go d.server.Serve()
	closeDevicesOnExec()
	return d, d.server.WaitMount()
}

// closeDevicesOnExec marks /dev/fuse close-on-exec, which go-fuse does not. Otherwise a child would
// keep the connection alive after this process had died, and wait on the disk for ever.
func closeDevicesOnExec() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		if fd, err := strconv.Atoi(entry.Name()); err == nil && target == "/dev/fuse" {
			unix.CloseOnExec(fd)
		}
	}
}

// Unmount takes the disk away, even if it is in use.
func (d *Disk) Unmount() error {
	if err := unix.Unmount(d.dir, unix.MNT_DETACH|unix.MNT_FORCE); err != nil {
		return os.NewSyscallError("umount", err)
	}
	d.server.Wait()
	return nil
}

// Intercept has a function see each call before it is made, and fail it by returning an errno other
// than 0. The function may be called concurrently, and may call PowerCut.
func (d *Disk) Intercept(intercept func(Call) syscall.Errno) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = intercept
}

// PowerCut returns what a power cut would leave now. The mounted disk is not affected.
func (d *Disk) PowerCut(survives Survival) Image {
	d.mu.Lock()
	defer d.mu.Unlock()
	return imageAfterCut(d.root(), d.unsynced, survives)
}

// OldestUnsynced returns the age of the oldest write that has not been synced, or 0, among the files
// whose names have a prefix.
func (d *Disk) OldestUnsynced(prefix string) (age time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, in := range d.inodes[fuse.FUSE_ROOT_ID:] {
		if len(in.dirty) > 0 && in.links > 0 && strings.HasPrefix(path.Base(in.path), prefix) {
			age = max(age, time.Since(in.dirtySince))
		}
	}
	return age
}

func (d *Disk) root() *inode { return d.inodes[fuse.FUSE_ROOT_ID] }

// serve runs a call on an inode, or on a name in it, unless the interceptor fails it. A sync that
// fails forgets which pages are dirty, as Linux does, unless it was only interrupted.
func (d *Disk) serve(op Op, id uint64, name string, call func(*inode) fuse.Status) fuse.Status {
	errno := d.injectedError(op, id, name)
	d.mu.Lock()
	defer d.mu.Unlock()
	in := d.inodes[id]
	if errno == 0 {
		return call(in)
	}
	if op == Sync && errno != syscall.EINTR {
		clear(in.dirty)
	}
	return fuse.Status(errno)
}

// injectedError asks the interceptor about a call. It does so without the lock, since
// the interceptor may block or cut the power.
func (d *Disk) injectedError(op Op, id uint64, name string) syscall.Errno {
	d.mu.Lock()
	intercept, call := d.intercept, Call{op, path.Join(d.inodes[id].path, name)}
	d.mu.Unlock()
	if intercept == nil {
		return 0
	}
	return intercept(call)
}
