package fs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

const userPrefix = "user."

// GetXAttr implements fuse.RawFileSystem.
func (fs *FS) GetXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	if !strings.HasPrefix(name, userPrefix) {
		return 0, fuse.ENOTSUP // and ls stops asking for labels and ACLs
	}
	var value []byte
	status := fs.answer(cancel, header, "getxattr", name, func(ctx context.Context) error {
		file, err := fs.fileAt(ctx, header.NodeId)
		if err == nil {
			value, err = fs.xattr(ctx, file, name)
		}
		return err
	})
	if !status.Ok() {
		return 0, status
	}
	return fit(dest, value)
}

func (fs *FS) xattr(ctx context.Context, file node.File, name string) ([]byte, error) {
	if own, ok := attributes[name]; ok {
		value, err := own.get(ctx, fs.node, file.Entry)
		return []byte(value), err
	}
	value, ok := file.Xattrs[name]
	if !ok {
		return nil, block.ErrNoAttribute
	}
	return value, nil
}

// fit copies a value out or, if it is too long, says how long it is.
func fit(dest, value []byte) (uint32, fuse.Status) {
	if copy(dest, value) < len(value) {
		return uint32(len(value)), fuse.ERANGE
	}
	return uint32(len(value)), fuse.OK
}

// ListXAttr lists only what was set on the file, so that it can be copied.
func (fs *FS) ListXAttr(cancel <-chan struct{}, header *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	var file node.File
	status := fs.answer(cancel, header, "listxattr", "", func(ctx context.Context) (err error) {
		file, err = fs.fileAt(ctx, header.NodeId)
		return err
	})
	if !status.Ok() {
		return 0, status
	}
	names := slices.Collect(maps.Keys(file.Xattrs))
	for name, own := range attributes {
		if own.set != nil && own.isSet(file.Entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var list []byte
	for _, name := range names {
		list = append(append(list, name...), 0)
	}
	return fit(dest, list)
}

// SetXAttr implements fuse.RawFileSystem.
func (fs *FS) SetXAttr(cancel <-chan struct{}, req *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return fs.changeXattr(cancel, &req.InHeader, catalog.SetXattr{
		Name: name, Value: slices.Clone(value),
		MustBeNew: req.Flags&unix.XATTR_CREATE != 0, MustExist: req.Flags&unix.XATTR_REPLACE != 0,
	})
}

// RemoveXAttr implements fuse.RawFileSystem.
func (fs *FS) RemoveXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.changeXattr(cancel, header, catalog.SetXattr{Name: name, Remove: true})
}

func (fs *FS) changeXattr(cancel <-chan struct{}, header *fuse.InHeader, set catalog.SetXattr) fuse.Status {
	in, told := fs.inode(header.NodeId)
	set.Ino = in.ino
	switch own, known := attributes[set.Name]; {
	case node.IsSlice(in.ino):
		return fuse.EPERM
	case own.set != nil:
		return fs.answer(cancel, header, "setxattr", told.Name, func(ctx context.Context) error { return own.change(ctx, fs.node, header.Caller, set) })
	case known:
		return fs.explain(header.Uid, "setxattr", told.Name, unix.EPERM, fmt.Errorf("%s is read-only", set.Name))
	case strings.HasPrefix(set.Name, ownPrefix): // a misspelt attribute must not look as if it worked
		return fs.explain(header.Uid, "setxattr", told.Name, unix.ENOTSUP, fmt.Errorf("attribute %q: want level, pin or ttl after %q", set.Name, ownPrefix))
	case !strings.HasPrefix(set.Name, userPrefix):
		return fuse.ENOTSUP
	}
	return fs.answer(cancel, header, "setxattr", told.Name, func(ctx context.Context) error { return fs.node.SetXattr(ctx, set) })
}
