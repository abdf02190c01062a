package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/fs/locks"
	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
)

// preferredIOSize is st_blksize, by which programs size their buffers.
const preferredIOSize = 128 << 10

// GetAttr returns an inode's attributes.
func (fs *FS) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	inode := fs.inodes.Get(in.NodeId)
	status := fs.errors.run(cancel, &in.InHeader, "stat", inode.LastAttr.Name, func(ctx context.Context) error {
		return fs.attrs.get(ctx, inode, threadOf(&in.InHeader), out)
	})
	// The kernel names a writer's handle here only for a seek to the end, or a read that reaches it.
	if in.Flags()&fuse.FUSE_GETATTR_FH != 0 && status.Ok() {
		if h := fs.handles.file(in.Fh()); h != nil && h.file.Writer() != nil {
			h.file.Writer().SoughtEnd(int64(out.Size))
		}
	}
	return status
}

// attributes gets and sets what stat shows. An inode shows its file's entry, but the
// size and modification time of the content that it is bound to.
type attributes struct {
	names    Names
	files    Files
	inodes   *inodes.Table
	cache    *kcache.Cache
	handles  *handleTable
	locks    *locks.Table
	tickets  *ioctl.Tickets
	errors   *reporter
	follower *follower
	pages    *draftPages
}

// get starts again if the inode is bound to other content while its attributes are being worked out.
func (a *attributes) get(ctx context.Context, in inodes.View, thread proc.Thread, out *fuse.AttrOut) error {
	for {
		since := a.cache.Generation()
		file, removed, err := a.fileOf(ctx, &in)
		if err != nil {
			return err
		}
		in = a.inodes.View(in.Inode) // handles come and go while a lookup waits for the master
		if in.Binding.IsOpen() {
			h := a.handles.file(in.Binding.Handle)
			if h == nil { // it has just been released
				continue
			}
			extent, err := a.catchUp(ctx, h, file.Extent)
			if err != nil {
				return err
			}
			file = withContent(file, in.Binding.Content, extent)
			if removed {
				file.Extent = extent
			}
		}
		if timeout, ok := a.cache.GetAttr(in.Inode, in.Binding, file, since, thread); ok {
			out.Attr = attrOf(file)
			if removed {
				out.Nlink = 0
			}
			out.SetTimeout(timeout)
			return nil
		}
	}
}

// catchUp describes a handle's content. First, a writer that has changed nothing moves on to
// its file's latest content, and so does a reader if that only adds to its own.
func (a *attributes) catchUp(ctx context.Context, h *fileHandle, latest vfs.Extent) (vfs.Extent, error) {
	if writer := h.file.Writer(); writer != nil {
		sizeBefore := h.extent().Size
		if err := writer.Refresh(ctx, latest.Content); err != nil {
			return vfs.Extent{}, err
		}
		// An invalidation would make the kernel ignore this reply, and go on with the old size.
		// Another size makes it empty the page cache by itself.
		if h.extent().Size == sizeBefore {
			a.pages.refreshed(writer.Draft())
		}
	} else if latest.Size > h.extent().Size {
		a.follower.await(ctx, h)
	}
	return h.extent(), nil
}

// fileOf returns an inode's file. For one that has been removed, but is still open or
// a working directory, it returns the last attributes that the kernel was given.
func (a *attributes) fileOf(ctx context.Context, in *inodes.View) (file vfs.File, removed bool, err error) {
	last := vfs.File{Entry: in.LastAttr.Entry, Extent: in.LastAttr.Extent} // with no lease
	if _, isTicket := a.tickets.Find(in.At.Name); isTicket || spark.IsSlice(in.File) {
		return last, false, nil // neither can be looked up by its ino
	}
	if file, err = a.names.Lookup(ctx, catalog.Self(in.File)); errors.Is(err, block.ErrNotFound) {
		return last, true, nil
	}
	return file, false, err
}

// entryOf returns the entry of the inode with an id, as fileOf finds it.
func (a *attributes) entryOf(ctx context.Context, id uint64) (*catalog.Entry, error) {
	in := a.inodes.Get(id)
	file, _, err := a.fileOf(ctx, &in)
	return file.Entry, err
}

// withContent returns a file as it is shown by an inode that is bound to some content, of
// some extent. The file's own extent stays if it describes the same bytes.
func withContent(file vfs.File, content vfs.Content, extent vfs.Extent) vfs.File {
	differsOnlyInLevel := extent.Bytes != 0 && extent.Bytes == file.Bytes
	if differsOnlyInLevel || extent.Content == file.Content || content == file.Content {
		file.Draft = file.Draft || extent.Draft
	} else {
		file.Extent = extent
	}
	return file
}

func attrOf(file vfs.File) fuse.Attr {
	attr := fuse.Attr{
		Ino: uint64(file.Ino), Mode: file.Mode, Nlink: file.Links(), Rdev: file.Rdev, Owner: fuse.Owner{Uid: file.UID, Gid: file.GID},
		Size: uint64(file.Size), Blocks: uint64(file.Allocated+511) / 512, Blksize: preferredIOSize,
	}
	changed := file.Ctime
	if file.Draft { // the catalog has not heard of its writes
		changed = max(changed, min(file.Modified, time.Now().UnixNano()))
	}
	attr.SetTimes(new(time.Unix(0, file.Atime)), new(time.Unix(0, file.Modified)), new(time.Unix(0, changed)))
	return attr
}
