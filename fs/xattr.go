package fs

import (
	"context"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/xattr"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
)

// GetXAttr returns the value of an extended attribute.
func (fs *FS) GetXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	if name == control.LocalViewAttribute {
		return fs.localView(header, dest)
	}
	if !xattr.Supported(name) {
		return 0, fuse.ENOTSUP // ls then stops asking for security labels and ACLs
	}
	var value []byte
	status := fs.errors.run(cancel, header, "getxattr", name, func(ctx context.Context) error {
		entry, err := fs.attrs.entryOf(ctx, header.NodeId)
		if err != nil {
			return err
		}
		if entry.IsLinked() { // its id and its pin depend on which name is asked
			entry = entry.WithName(fs.inodes.Get(header.NodeId).At.Key)
		}
		value, err = fs.xattrs.Get(ctx, entry, name)
		return err
	})
	if !status.Ok() {
		return 0, status
	}
	return copyOut(dest, value)
}

// ListXAttr returns the names of a file's extended attributes.
func (fs *FS) ListXAttr(cancel <-chan struct{}, header *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	var entry *catalog.Entry
	status := fs.errors.run(cancel, header, "listxattr", "", func(ctx context.Context) (err error) {
		entry, err = fs.attrs.entryOf(ctx, header.NodeId)
		return err
	})
	if !status.Ok() {
		return 0, status
	}
	return copyOut(dest, xattr.List(entry))
}

// copyOut copies a value into a reply or, if it does not fit, says how long it is.
func copyOut(dest, value []byte) (uint32, fuse.Status) {
	if copy(dest, value) < len(value) {
		return uint32(len(value)), fuse.ERANGE
	}
	return uint32(len(value)), fuse.OK
}

// SetXAttr sets an extended attribute.
func (fs *FS) SetXAttr(cancel <-chan struct{}, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return fs.changeXattr(cancel, &in.InHeader, catalog.SetXattr{
		Name: name, Value: slices.Clone(value), // the request's buffer is used again
		MustBeNew: in.Flags&unix.XATTR_CREATE != 0, MustExist: in.Flags&unix.XATTR_REPLACE != 0,
	})
}

// RemoveXAttr removes an extended attribute.
func (fs *FS) RemoveXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.changeXattr(cancel, header, catalog.SetXattr{Name: name, Remove: true})
}

func (fs *FS) changeXattr(cancel <-chan struct{}, header *fuse.InHeader, set catalog.SetXattr) fuse.Status {
	inode := fs.inodes.Get(header.NodeId)
	set.Ino = inode.File
	return fs.errors.run(cancel, header, "setxattr", inode.LastAttr.Name, func(ctx context.Context) error {
		if inode.Unnamed && xattr.IsUsers(set.Name) {
			return fs.inodes.EditLastXattr(inode.Inode, set, time.Now())
		} else if inode.Unnamed {
			return block.ErrUnsupported
		}
		return fs.xattrs.Change(ctx, callerOf(header), set)
	})
}
