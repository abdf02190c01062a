package fs

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
)

// errMayWait means that an open might have to wait for another writer, and was told not to.
var errMayWait = errors.New("the open may have to wait")

// resolver takes a program from a name to a handle: it answers the lookup, and then finds the
// content that the open is to get. Other nodes can make, replace and remove the file between
// the two. If the open then cannot have the inode that the lookup gave, it is retried: see retry.go.
type resolver struct {
	names   Names
	files   Files
	inodes  *inodes.Table
	cache   *kcache.Cache
	handles *handleTable
	binder  *binder
	tickets *ioctl.Tickets
	retries *retryTable
}

// lookup gives a thread the inode at a dentry.
func (r *resolver) lookup(ctx context.Context, at inodes.Dentry, thread proc.Thread) (kcache.Entry, error) {
	if put, ok := r.tickets.Find(at.Name); ok {
		return r.cache.LookupPrivate(at, vfs.File{Entry: put.Entry}), nil
	}
	if access, ok := r.retries.noteLookup(retryKeyOf(thread, at)); ok {
		return r.lookupAgain(ctx, at, access)
	}
	since := r.cache.Generation()
	file, err := r.names.Lookup(ctx, at.Key)
	if err != nil {
		return kcache.Entry{}, err
	}
	return r.enter(at, file, since), nil
}

// enter gives the kernel the inode for a file that has been found at a dentry. It passes
// over an inode whose handles read a corrupt copy.
func (r *resolver) enter(at inodes.Dentry, file vfs.File, since kcache.Generation) kcache.Entry {
	for {
		entry := r.cache.Lookup(at, file, since)
		if !r.binder.markIfCorrupt(entry.Inode, entry.Binding.Handle) {
			return entry
		}
		r.cache.Forget(entry.Inode.ID, 1)
	}
}

// open opens the inode that a lookup has given.
func (r *resolver) open(ctx context.Context, in *inodes.View, req openRequest) (*fileHandle, error) {
	h, err := r.openInode(ctx, in, req)
	if err == nil && req.access.Write {
		r.cache.InvalidateOtherNames(h.inode)
	}
	return h, err
}

func (r *resolver) openInode(ctx context.Context, in *inodes.View, req openRequest) (*fileHandle, error) {
	key := retryKeyOf(req.caller.Thread, in.At)
	earlier := r.retries.take(key)
	if in.Private {
		return r.openPrivate(ctx, in, req, earlier)
	}
	// A retry that came with no lookup is of /proc/self/fd/N, which means whatever N has open.
	byDescriptor := earlier != nil && earlier.from == in.Inode && !earlier.lookedUp
	if byDescriptor {
		if h, ok, err := r.reopen(ctx, in, req); ok || err != nil {
			return h, err
		}
	}
	again := retry{from: in.Inode, access: req.access}
	if req.access.Write && r.excludesWriters(in) { // this is found out before anything is truncated
		if byDescriptor {
			return nil, errLookAgain
		}
		return nil, r.retries.expect(key, again)
	}
	opened, err := r.openFile(ctx, in.File, in.At.Key, req.access)
	if errors.Is(err, block.ErrNotFound) && !byDescriptor {
		return nil, r.retries.expect(key, again) // another file may have been renamed over it
	} else if err != nil {
		return nil, err
	}
	if h, ok := r.binder.bind(in.Inode, in.File, opened, req); ok {
		return h, nil
	}
	opened.Discard()
	return nil, r.retries.expect(key, again)
}

// excludesWriters reports whether an inode is bound to content that a new writer would not get.
func (r *resolver) excludesWriters(in *inodes.View) bool {
	for bound := in.Binding; bound.IsOpen(); bound = r.inodes.View(in.Inode).Binding {
		if h := r.handles.file(bound.Handle); h != nil { // or else it has just been released
			return h.file.Draft() == nil || !h.file.Draft().IsShared()
		}
	}
	return false
}

// create opens or makes the file at a name, and gives the kernel its inode.
func (r *resolver) create(ctx context.Context, dir *inodes.View, name string, req openRequest) (*fileHandle, kcache.Entry, error) {
	at := dir.Child(name)
	key := retryKeyOf(req.caller.Thread, at)
	// The kernel holds the directory's lock, so a wait for another writer is left to
	// the OPEN of a retry, unless the one retry has been used up.
	mayWait := r.retries.take(key) != nil
	since, change := r.cache.Generation(), r.cache.BeginCreate(dir, req.caller.Thread)
	file, opened, err := r.openByName(ctx, at.Key, req, mayWait)
	change.End(err)
	if errors.Is(err, errMayWait) {
		err = r.retries.expect(key, retry{access: req.access, createMode: req.createMode})
	}
	if err != nil {
		return nil, kcache.Entry{}, err
	}
	h := r.binder.bindAny(at, file, opened, req)
	if req.access.Write {
		r.cache.InvalidateOtherNames(h.inode)
	}
	shown := file
	if file.Content != opened.Content() {
		shown = withContent(file, opened.Content(), opened.Extent())
	}
	var newDraft kcache.Lease
	if file.Draft && file.BytesID == 0 {
		newDraft.Since = r.cache.Generation()
		newDraft.Until = r.names.LeasedUntil(file.Entry)
	}
	return h, r.cache.LookupOpened(h.inode, at, shown, since, newDraft), nil
}

// openByName opens or makes whatever is at a name. The kernel has not checked the caller's
// rights on a file that it finds there.
func (r *resolver) openByName(ctx context.Context, key catalog.Key, req openRequest, mayWait bool) (file vfs.File, opened *files.Handle, err error) {
	for {
		if req.createMode != 0 {
			file, opened, err = r.files.Create(ctx, key, req.createMode, ownerOf(req.caller), req.access)
			if !errors.Is(err, block.ErrExists) || req.access.Exclusive {
				return file, opened, err
			}
		}
		switch file, err = r.names.Lookup(ctx, key); {
		case errors.Is(err, block.ErrNotFound) && req.createMode != 0:
			continue
		case err != nil:
			return file, nil, err
		case !file.IsFile():
			return file, nil, errLookAgain
		case !req.caller.May(req.needs(), file.Entry):
			return file, nil, block.ErrPermission
		case !mayWait && r.mayBePut(ctx, key, file):
			return file, nil, errMayWait
		}
		if opened, err = r.openFile(ctx, file.Ino, key, req.access); !errors.Is(err, block.ErrNotFound) {
			return file, opened, err
		}
	}
}

// mayBePut reports whether a write of a file would be a put, or that cannot be found out.
func (r *resolver) mayBePut(ctx context.Context, at catalog.Key, file vfs.File) bool {
	isAtomic, err := r.names.IsAtomic(ctx, at, file.Atomicity)
	return file.FirstPut || isAtomic || err != nil
}

// openFile opens a file by its ino or, if it is a slice of a map output, by its name.
func (r *resolver) openFile(ctx context.Context, ino block.Ino, key catalog.Key, access vfs.Access) (*files.Handle, error) {
	switch {
	case !spark.IsSlice(ino):
		return r.files.Open(ctx, ino, access)
	case access.Write:
		return nil, block.ErrPermission
	}
	return r.files.OpenSlice(ctx, key)
}
