package fs

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/node"
)

// handle is one of the kernel's open files.
type handle struct {
	*node.Handle
	inode      *inode
	opener     process
	uid        uint32                 // the opener's
	descriptor atomic.Pointer[string] // by which a process was last found to hold it
	reply      fuse.OpenOut
	console    console

	putter *putter // if it writes a put that its close publishes

	lastWriter                          atomic.Uint64 // the lock owner id of the process that last wrote through it
	closer                              atomic.Uint32 // the thread whose close may have been the last
	flushed, openerHasClosed, releasing atomic.Bool
	released                            chan struct{}
}

func (fs *FS) handle(id uint64) *handle {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.handles[id]
}

// attach makes a handle on an inode, unless that is bound to other content.
func (fs *FS) attach(in *inode, opened *node.Handle, o opening) *handle {
	in.opening.Lock()
	defer in.opening.Unlock()
	return fs.bind(in, opened, o)
}

// attachAnywhere makes a handle on whichever inode at a dentry can take it.
func (fs *FS) attachAnywhere(at dentry, file node.File, opened *node.Handle, o opening) *handle {
	for {
		fs.mu.Lock()
		in := fs.inodeFor(at, file, opened.Content())
		fs.mu.Unlock()
		if h := fs.attach(in, opened, o); h != nil {
			return h
		}
	}
}

// attachBlank makes a blank inode that of a file, and a handle on it. It fails if
// another open, through /proc, has got there first.
func (fs *FS) attachBlank(in *inode, file node.File, opened *node.Handle, o opening) (*handle, error) {
	in.opening.Lock()
	defer in.opening.Unlock()
	fs.mu.Lock()
	blank := in.blank
	if blank {
		in.ino, in.told = file.Ino, file
	}
	fs.mu.Unlock()
	if !blank {
		opened.Discard()
		return nil, errLookAgain
	}
	h := fs.bind(in, opened, o)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.byIno[in.ino], in.blank = append(fs.byIno[in.ino], in), false
	return h, nil
}

// bind is attach, with in.opening held.
func (fs *FS) bind(in *inode, opened *node.Handle, o opening) *handle {
	h := &handle{Handle: opened, inode: in, opener: process(o.caller.Pid), uid: o.caller.Uid, released: make(chan struct{})}
	if opened.IsPut() {
		h.opener = fs.leaders.of(h.opener)
	}
	admitted, sized := fs.admit(h)
	if !admitted {
		return nil
	}
	if opened.IsPut() && !opened.IsHeld() {
		h.putter = fs.putters.open(h.opener)
	}
	if opened.Access().Write {
		opened.SetOpener(openerOf{fs, h})
	}
	if len(in.handles) == 1 && o.access.Read {
		fs.raiseSize(in, opened, sized)
	}
	if len(in.handles) == 1 && !fs.noPassthrough.Load() {
		opened.Lend(func(file *os.File) bool { return fs.registerBacking(in, file) })
	} else if in.backing != 0 {
		opened.Lend(func(*os.File) bool { return true }) // the kernel has it already
	}
	switch {
	case in.backing != 0:
		h.reply.OpenFlags, h.reply.BackingID = fuse.FOPEN_PASSTHROUGH, in.backing
		// The kernel would sync a synchronous write, but not tell the node.
		if o.syncs || (!o.access.Write || len(in.handles) > 1) && opened.Gated() {
			h.reply.OpenFlags |= fuse.FOPEN_DIRECT_IO // only its mappings bypass the node
		}
	case !sized || !opened.Settled() && (!opened.Arriving() || !fs.noPassthrough.Load()):
		// Bytes that may yet change, or that are on their way into a file for
		// passthrough, would only be in the page cache's way. And it would cut
		// them off at the size that it was last told.
		h.reply.OpenFlags, in.paged = fuse.FOPEN_DIRECT_IO, 0
	case in.paged == opened.Content():
		h.reply.OpenFlags = fuse.FOPEN_KEEP_CACHE
	default: // the kernel empties the page cache, but only when it gets to the reply
		in.paged = 0
	}
	if !o.access.Write && !fs.hasLocks(in.ino) {
		h.reply.OpenFlags |= fuse.FOPEN_NOFLUSH
		h.flushed.Store(true) // for all we will know
	}
	return h
}

// admit also reports whether the kernel knows the size of the handle's content.
func (fs *FS) admit(h *handle) (admitted, sized bool) {
	in := h.inode
	fs.mu.Lock()
	defer fs.mu.Unlock()
	sized = in.told.Content == h.Content()
	switch bound := in.binding(); {
	case fs.inodes[in.id] != in: // forgotten meanwhile
		return false, false
	case bound != nil && bound.Content() != h.Content():
		return false, false
	case bound != nil && bound.Spoiled() && !h.Spoiled(): // the kernel would serve it the bad copy
		return false, false
	case h.Access().Write || !sized:
		fs.expireAttr(in)
	}
	fs.lastID++
	h.reply.Fh = fs.lastID
	fs.handles[h.reply.Fh] = h
	in.handles = append(in.handles, h)
	return true, sized
}

func (fs *FS) registerBacking(in *inode, file *os.File) bool {
	id, errno := fs.server.RegisterBackingFd(&fuse.BackingMap{Fd: int32(file.Fd())})
	if errno == 0 {
		in.backing, in.paged = id, 0
	} else if errors.Is(errno, syscall.EPERM) || errors.Is(errno, syscall.ENOTTY) || errors.Is(errno, syscall.EOPNOTSUPP) {
		if !fs.noPassthrough.Swap(true) {
			fs.log.Info("reads and writes go through the node: passthrough needs root and Linux 6.9", "cause", errno)
		}
	}
	return errno == 0
}

// Release implements fuse.RawFileSystem.
func (fs *FS) Release(_ <-chan struct{}, req *fuse.ReleaseIn) {
	defer fs.barrier.background()()
	h := fs.handle(req.Fh)
	if h.releasing.Store(true); h.Changed() {
		_ = fs.abortIfLockLost(h) // no call is left to fail
	}
	defer close(h.released)
	in := h.inode
	in.opening.Lock()
	fs.mu.Lock()
	delete(fs.handles, h.reply.Fh)
	in.handles = slices.DeleteFunc(in.handles, func(other *handle) bool { return other == h })
	if len(in.handles) == 0 && h.Content() != in.told.Content {
		fs.expireAttr(in)
	}
	fs.dropIfUnused(in)
	fs.mu.Unlock()
	if h.reply.OpenFlags&(fuse.FOPEN_PASSTHROUGH|fuse.FOPEN_DIRECT_IO) == 0 {
		in.paged = h.Content()
	}
	if h.Spoiled() {
		in.paged = 0
	}
	if len(in.handles) == 0 && in.backing != 0 {
		_ = fs.server.UnregisterBackingFd(in.backing) // fails only once unmounted
		in.backing = 0
	}
	in.opening.Unlock()
	// This comes first, so that the next holder of a lock finds what was written under it.
	if h.IsPut() && !h.flushed.Load() && h.Extent().Size == 0 {
		h.Discard() // the kernel could not open the backing file, and has failed the open
	} else {
		h.Close()
	}
	fs.unlock(in.ino, func(_ master.LockOwner, through *handle) bool { return through == h })
}
