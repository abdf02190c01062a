package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// preferredIOSize is st_blksize, by which programs size their buffers.
const preferredIOSize = 128 << 10

// seenThrough returns a file as an inode shows it that is bound to some content,
// with an extent. It takes that ready-made, since measuring a draft needs its disk.
func seenThrough(content node.Content, extent node.Extent, file node.File) node.File {
	if sameBytes := extent.Bytes != 0 && extent.Bytes == file.Bytes; !sameBytes && extent.Content != file.Content && content != file.Content {
		file.Extent = extent
	} else {
		file.Draft = file.Draft || extent.Draft
	}
	return file
}

// tell fills in an inode's attributes, and returns how long the kernel may keep
// them. The count of revocations is from before the file was looked up. It needs fs.mu.
func (fs *FS) tell(in *inode, file node.File, revocations uint64, out *fuse.Attr) time.Duration {
	in.resized = in.resized || file.Size != in.told.Size
	in.told, in.ownerMoved = file, in.ownerMoved || file.UID != in.owner
	*out = attrOf(file)
	if file.Draft {
		return 0
	}
	return fs.lendAttr(in, file.Until, revocations)
}

// lendAttr returns how long the kernel may keep attributes under a lease. It needs fs.mu.
func (fs *FS) lendAttr(in *inode, leased time.Time, revocations uint64) time.Duration {
	timeout := min(time.Until(leased), keepTerm+leaseMargin)
	if timeout <= leaseMargin || in.blank || fs.revocations.Load() != revocations {
		return 0
	}
	timeout -= leaseMargin
	in.attrUntil, in.asker, in.forgetting = time.Now().Add(timeout), 0, false
	delete(fs.untold, in)
	return timeout
}

func attrOf(file node.File) fuse.Attr {
	attr := fuse.Attr{
		Ino: uint64(file.Ino), Mode: file.Mode, Nlink: 1, Owner: fuse.Owner{Uid: file.UID, Gid: file.GID},
		Size: uint64(file.Size), Blocks: uint64(file.Allocated+511) / 512, Blksize: preferredIOSize,
	}
	if file.IsDir() {
		attr.Nlink = 2 + file.Subdirs
	}
	changed := file.Ctime
	if file.Draft {
		changed = max(changed, min(file.Modified, time.Now().UnixNano()))
	}
	attr.SetTimes(new(time.Unix(0, file.Atime)), new(time.Unix(0, file.Modified)), new(time.Unix(0, changed)))
	return attr
}

// GetAttr implements fuse.RawFileSystem.
func (fs *FS) GetAttr(cancel <-chan struct{}, req *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	in, told := fs.inode(req.NodeId)
	status := fs.answer(cancel, &req.InHeader, "stat", told.Name, func(ctx context.Context) error { return fs.getAttr(ctx, in, req.Pid, out) })
	// For a writer, whose reads bypass the page cache, the kernel names the handle only at a seek.
	if req.Flags()&fuse.FUSE_GETATTR_FH != 0 && status.Ok() {
		if h := fs.handle(req.Fh()); h != nil {
			h.SoughtEnd(int64(out.Size))
		}
	}
	return status
}

func (fs *FS) getAttr(ctx context.Context, in *inode, thread uint32, out *fuse.AttrOut) error {
	for {
		revocations := fs.revocations.Load()
		file, removed, err := fs.fileOf(ctx, in)
		if err != nil {
			return err
		}
		bound := fs.bindingOf(in)
		if bound != nil {
			extent, err := bound.Refresh(ctx, file.Content)
			if err != nil {
				return err
			}
			if file = seenThrough(bound.Content(), extent, file); removed {
				file.Extent = extent
			}
		}
		if fs.tellIfBound(in, bound, thread, file, revocations, out) {
			if removed {
				out.Nlink = 0
			}
			return nil
		}
	}
}

// bindingOf prefers a writer, since only that moves on with its file.
func (fs *FS) bindingOf(in *inode) *node.Handle {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if bound := in.binding(); bound != nil && !bound.Access().Write && bound.OpensDraft() {
		for _, h := range in.handles {
			if h.Access().Write {
				return h.Handle
			}
		}
	}
	return in.binding()
}

// tellIfBound reports false if the inode has been bound to other content meanwhile.
func (fs *FS) tellIfBound(in *inode, bound *node.Handle, thread uint32, file node.File, revocations uint64, out *fuse.AttrOut) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if now := in.binding(); now == nil && bound != nil || now != nil && (bound == nil || bound.Content() != now.Content()) {
		return false
	}
	alone := in.attrUntil.IsZero() || in.asker == thread
	if out.SetTimeout(fs.tell(in, file, revocations, &out.Attr)); alone {
		in.asker = thread
	}
	return true
}

// fileOf returns an inode's file, or what was last known of one that has been
// removed but is still open, or a working directory.
func (fs *FS) fileOf(ctx context.Context, in *inode) (file node.File, removed bool, err error) {
	fs.mu.Lock()
	ino, ticket, last := in.ino, fs.tickets[in.at.name] != nil, node.File{Entry: in.told.Entry, Extent: in.told.Extent}
	fs.mu.Unlock()
	if ticket || node.IsSlice(ino) { // neither can be found by its ino
		return last, false, nil
	}
	if file, err = fs.node.Lookup(ctx, catalog.Self(ino)); errors.Is(err, block.ErrNotFound) {
		return last, true, nil
	}
	return file, false, err
}

// fileAt is fileOf for a kernel id.
func (fs *FS) fileAt(ctx context.Context, id uint64) (node.File, error) {
	in, _ := fs.inode(id)
	file, _, err := fs.fileOf(ctx, in)
	return file, err
}
