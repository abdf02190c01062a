package fs

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// An open that has come to the wrong inode is answered with ESTALE. The kernel then looks the
// name up again and repeats the open, but only once, so the second attempt must not go wrong
// too. Its lookups are given private inodes, which no other thread can bind first, and which
// stand for whatever is at the name by the time of the open.

// errLookAgain is ESTALE.
var errLookAgain = errors.New("the kernel must look the name up again")

// lookupAgain answers the lookup of a retry. For a reader it opens the file at once,
// since that may be gone again by the time of the open.
func (r *resolver) lookupAgain(ctx context.Context, at inodes.Dentry, access vfs.Access) (kcache.Entry, error) {
	for {
		file, err := r.names.Lookup(ctx, at.Key)
		if err != nil {
			return kcache.Entry{}, err
		}
		if !file.IsFile() {
			withoutLease := vfs.File{Entry: file.Entry, Extent: file.Extent}
			return r.enter(at, withoutLease, r.cache.Generation()), nil
		}
		if access.Write || file.FirstPut { // a lookup must not wait for another writer
			return r.cache.LookupPrivate(at, file), nil
		}
		switch opened, err := r.openFile(ctx, file.Ino, at.Key, access); {
		case err == nil:
			file.Extent = opened.Extent()
			entry := r.cache.LookupPrivate(at, file)
			r.retries.keepOpened(entry.Inode, opened)
			return entry, nil
		case !errors.Is(err, block.ErrNotFound):
			return r.cache.LookupPrivate(at, file), nil // the open will meet the error, and report it
		}
	}
}

// openPrivate opens a private inode: that of a ticket, or else of a retry. The record
// of the retry is nil if it has expired.
func (r *resolver) openPrivate(ctx context.Context, in *inodes.View, req openRequest, earlier *retry) (*fileHandle, error) {
	if put, ok := r.tickets.Take(in.At.Name); ok {
		return r.openTicket(in.Inode, put, req)
	}
	if opened, ok := r.retries.takeOpened(in.Inode); ok {
		if opened.Access() == req.access {
			return r.binder.bindPrivate(in.Inode, in.LastAttr, opened, req)
		}
		opened.Close()
	}
	if earlier != nil {
		req.createMode = earlier.createMode
	}
	file, opened, err := r.openAgain(ctx, in.At, in.LastAttr, req)
	if err != nil {
		return nil, err
	}
	return r.binder.bindPrivate(in.Inode, file, opened, req)
}

func (r *resolver) openTicket(in *inodes.Inode, put *ioctl.Put, req openRequest) (*fileHandle, error) {
	writer, err := put.Open()
	if err != nil {
		return nil, err
	}
	h, err := r.binder.bindPrivate(in, vfs.File{Entry: put.Entry}, r.files.Wrap(writer), req)
	if err != nil {
		return nil, err
	}
	put.SetReleased(h.Done())
	return h, nil
}

// openAgain opens a name at which a lookup has found a file. That file may be gone by now, and
// OPEN does not show whether the program gave O_CREAT. An append goes to the file that was found,
// which is right either way. A rewrite or a put nearly always has the flag, and so makes the file again.
func (r *resolver) openAgain(ctx context.Context, at inodes.Dentry, found vfs.File, req openRequest) (vfs.File, *files.Handle, error) {
	onlyAppends := req.access == vfs.Access{Write: true, Append: true} && !r.mayBePut(ctx, at.Key, found)
	if req.createMode == 0 && !onlyAppends && (req.access.Truncate || req.access.Append) && r.mayCreate(at, req.caller) {
		req.createMode = found.Mode &^ found.Privileges()
	}
	file, opened, err := r.openByName(ctx, at.Key, req, true)
	if onlyAppends && req.createMode == 0 && errors.Is(err, block.ErrNotFound) {
		opened, err = r.files.OpenFound(ctx, found.Entry)
		return found, opened, err
	}
	return file, opened, err
}

func (r *resolver) mayCreate(at inodes.Dentry, caller rights.Caller) bool {
	dir := r.inodes.Get(at.DirID)
	return dir.Inode != nil && caller.May(rights.Write|rights.Search, dir.LastAttr.Entry)
}

// reopen opens the content that an inode is bound to, whatever its file now has. It reports
// false if none of the inode's handles can give that content with the access asked for.
func (r *resolver) reopen(ctx context.Context, in *inodes.View, req openRequest) (*fileHandle, bool, error) {
	in.Inode.Data.Lock()
	defer in.Inode.Data.Unlock()
	for _, id := range r.inodes.HandleIDs(in.Inode) {
		opened, err := r.handles.file(id).file.Reopen(ctx, req.access)
		if errors.Is(err, write.ErrNoDraft) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		if h, ok := r.binder.bindLocked(in.Inode, in.File, opened, req); ok {
			return h, true, nil
		}
		opened.Discard()
	}
	return nil, false, nil
}
