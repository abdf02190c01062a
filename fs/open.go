package fs

import (
	"context"
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// opening is a request to open.
type opening struct {
	caller fuse.Caller
	access node.Access
	create uint32 // the mode to make the file with, or 0 if it must exist
	syncs  bool
}

func openingOf(caller fuse.Caller, flags uint32) opening {
	mode, truncate := flags&syscall.O_ACCMODE, flags&syscall.O_TRUNC != 0
	access := node.Access{Read: mode != syscall.O_WRONLY, Write: mode != syscall.O_RDONLY || truncate, Truncate: truncate}
	access.Append = access.Write && flags&syscall.O_APPEND != 0
	return opening{caller: caller, access: access, syncs: access.Write && flags&syscall.O_DSYNC != 0} // O_SYNC includes O_DSYNC
}

// checkOpen refuses to open a name, before anything has been changed.
func (fs *FS) checkOpen(o opening, name string) error {
	if o.access.Write && block.IsID(name) {
		if err := fs.putters.check(process(o.caller.Pid)); err != nil {
			return err
		}
	}
	return fs.checkDescriptors()
}

// Open implements fuse.RawFileSystem.
func (fs *FS) Open(cancel <-chan struct{}, req *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	in, told := fs.inode(req.NodeId)
	o, name := openingOf(req.Caller, req.Flags), fs.nameOf(in)
	return fs.answer(cancel, &req.InHeader, "open", told.Name, func(ctx context.Context) error {
		if err := fs.checkOpen(o, name); err != nil {
			return err
		}
		h, err := fs.open(ctx, in, o)
		if err != nil {
			return err
		}
		if h.IsPut() {
			fs.forgetNamesIfOpen(in)
		}
		if req.Mode&fuse.OPEN_KILL_SUIDGID != 0 {
			fs.dropPrivileges(ctx, in)
		}
		*out = h.reply
		return nil
	})
}

// nameOf returns the name by which the kernel has come to an inode.
func (fs *FS) nameOf(in *inode) string {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return in.at.name
}

func (fs *FS) open(ctx context.Context, in *inode, o opening) (*handle, error) {
	fs.mu.Lock()
	at, blank, bound := in.at, in.blank, in.binding()
	fs.mu.Unlock()
	key := retryKeyOf(o.caller.Pid, at)
	earlier := fs.takeRetry(key)
	nameless := earlier != nil && earlier.from == in && !earlier.found
	again := &retry{from: in, access: o.access}
	switch {
	case blank:
		if h, err := fs.openTicket(in, o); h != nil || err != nil {
			return h, err
		}
		return fs.openBlank(ctx, in, o, earlier)
	case nameless:
		if h, err := fs.reopen(ctx, in, o); h != nil || err != nil {
			return h, err
		}
	}
	if o.access.Write && bound != nil && !bound.Shared() { // found out before anything is truncated
		if nameless {
			return nil, errLookAgain
		}
		return nil, fs.retryWith(key, again)
	}
	opened, err := fs.openFile(ctx, in.ino, at.key(), o.access)
	if errors.Is(err, block.ErrNotFound) && !nameless {
		return nil, fs.retryWith(key, again) // another may have been renamed over it
	} else if err != nil {
		return nil, err
	}
	if h := fs.attach(in, opened, o); h != nil {
		return h, nil
	}
	opened.Discard()
	return nil, fs.retryWith(key, again)
}

// openFile opens a file by its ino, or a slice, which has only a name.
func (fs *FS) openFile(ctx context.Context, ino block.Ino, key catalog.Key, access node.Access) (*node.Handle, error) {
	switch {
	case !node.IsSlice(ino):
		return fs.node.Open(ctx, ino, access)
	case access.Write:
		return nil, block.ErrPermission
	}
	return fs.node.OpenSlice(ctx, key)
}

// Create implements fuse.RawFileSystem.
func (fs *FS) Create(cancel <-chan struct{}, req *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return fs.answer(cancel, &req.InHeader, "create", name, func(ctx context.Context) error { return fs.create(ctx, req, name, out) })
}

func (fs *FS) create(ctx context.Context, req *fuse.CreateIn, name string, out *fuse.CreateOut) error {
	at, o := fs.dentry(req.NodeId, name), openingOf(req.Caller, req.Flags)
	if err := fs.checkOpen(o, name); err != nil {
		return err
	}
	o.create, o.access.Exclusive = syscall.S_IFREG|req.Mode&permissions, req.Flags&syscall.O_EXCL != 0
	key := retryKeyOf(req.Pid, at)
	earlier := fs.takeRetry(key)

	// The kernel holds the directory's lock, so a wait for another writer is left
	// to an open, unless the one retry has been used up.
	revocations, change := fs.revocations.Load(), fs.beginChange(req.Pid, at, false)
	file, opened, err := fs.openByName(ctx, at.key(), o, earlier != nil)
	change.end(err)
	if errors.Is(err, errMayWait) {
		err = fs.retryWith(key, &retry{access: o.access, create: o.create})
	}
	if err != nil {
		return err
	}
	h := fs.attachAnywhere(at, file, opened, o)
	shown := file
	if file.Content != opened.Content() {
		shown = seenThrough(opened.Content(), opened.Extent(), file)
	}
	since := fs.revocations.Load()
	leased := fs.node.LeasedUntil(file.Entry)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.enterInode(h.inode, at, shown, revocations, &out.EntryOut)
	if file.Draft && file.Origin == 0 && len(h.inode.handles) == 1 {
		// Or the kernel would ask again before the open returns. A new draft changes
		// only through this inode, and the kernel forgets what it changes itself.
		out.SetAttrTimeout(fs.lendAttr(h.inode, leased, since))
	}
	out.OpenOut = h.reply
	return nil
}

var errMayWait = errors.New("the open may have to wait")

// openByName opens or makes whatever is at a name, while other nodes may be
// making, replacing and removing it.
func (fs *FS) openByName(ctx context.Context, key catalog.Key, o opening, mayWait bool) (file node.File, opened *node.Handle, err error) {
	for {
		if o.create != 0 {
			file, opened, err = fs.node.Create(ctx, key, o.create, ownerOf(o.caller), o.access)
			if !errors.Is(err, block.ErrExists) || o.access.Exclusive {
				return file, opened, err
			}
		}
		switch file, err = fs.node.Lookup(ctx, key); {
		case errors.Is(err, block.ErrNotFound) && o.create != 0:
			continue
		case err != nil:
			return file, nil, err
		case !file.IsFile():
			return file, nil, errLookAgain
		case !o.permitted(file.Entry):
			return file, nil, block.ErrPermission
		case !mayWait && (file.Unborn || block.IsID(key.Name)):
			return file, nil, errMayWait
		}
		if opened, err = fs.openFile(ctx, file.Ino, key, o.access); !errors.Is(err, block.ErrNotFound) {
			return file, opened, err
		}
	}
}
