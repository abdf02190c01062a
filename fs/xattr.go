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

// The attributes that blockfs gives a meaning.
const (
	userPrefix    = "user."
	ownPrefix     = userPrefix + "blockfs."
	levelAttr     = ownPrefix + "level"
	idAttr        = ownPrefix + "id"
	locationsAttr = ownPrefix + "locations"
)

// GetXAttr implements fuse.RawFileSystem.
func (fs *FS) GetXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	if !strings.HasPrefix(name, userPrefix) {
		return 0, fuse.ENOTSUP // and ls stops asking for labels and ACLs
	}
	ctx := interruptible(cancel)
	file, err := fs.fileAt(ctx, header.NodeId)
	var value []byte
	if err == nil {
		value, err = fs.xattr(ctx, file, name)
	}
	if err != nil {
		return 0, fs.status("getxattr", name, err)
	}
	return fit(dest, value)
}

// fileAt returns the file of a kernel inode, or what was last known of a removed one.
func (fs *FS) fileAt(ctx context.Context, id uint64) (node.File, error) {
	in, told := fs.inode(id)
	file, err := fs.node.Lookup(ctx, catalog.Self(in.ino))
	if err != nil && block.KindOf(err) == block.ErrNotFound {
		return told, nil
	}
	return file, err
}

func (fs *FS) xattr(ctx context.Context, file node.File, name string) ([]byte, error) {
	switch {
	case name == levelAttr:
		level, err := fs.node.Level(ctx, file.Entry)
		return []byte(level.String()), err
	case name == idAttr && file.IsFile():
		return []byte(block.Describe(file.Name)), nil
	case name == locationsAttr && file.IsFile():
		locations, err := fs.node.Locations(ctx, file.Ino)
		var lines []byte
		for _, l := range locations {
			lines = fmt.Appendln(lines, l.Node.Name, l.Tiers, l.Role)
		}
		return lines, err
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
	file, err := fs.fileAt(interruptible(cancel), header.NodeId)
	if err != nil {
		return 0, fs.status("listxattr", "", err)
	}
	names := slices.Sorted(maps.Keys(file.Xattrs))
	if file.OwnLevel {
		names = append(names, levelAttr)
	}
	var list []byte
	for _, name := range names {
		list = append(append(list, name...), 0)
	}
	return fit(dest, list)
}

// SetXAttr implements fuse.RawFileSystem.
func (fs *FS) SetXAttr(cancel <-chan struct{}, req *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return fs.changeXattr(interruptible(cancel), req.NodeId, catalog.SetXattr{
		Name: name, Value: slices.Clone(value),
		MustBeNew: req.Flags&unix.XATTR_CREATE != 0, MustExist: req.Flags&unix.XATTR_REPLACE != 0,
	})
}

// RemoveXAttr implements fuse.RawFileSystem.
func (fs *FS) RemoveXAttr(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.changeXattr(interruptible(cancel), header.NodeId, catalog.SetXattr{Name: name, Remove: true})
}

func (fs *FS) changeXattr(ctx context.Context, id uint64, set catalog.SetXattr) fuse.Status {
	in, told := fs.inode(id)
	set.Ino = in.ino
	switch {
	case set.Name == levelAttr:
		return fs.status("set level", told.Name, fs.setLevel(ctx, set))
	case set.Name == idAttr, set.Name == locationsAttr:
		return fuse.EPERM
	case strings.HasPrefix(set.Name, ownPrefix), !strings.HasPrefix(set.Name, userPrefix):
		return fuse.ENOTSUP // a misspelt attribute must not look as if it worked
	}
	return fs.status("setxattr", told.Name, fs.node.SetXattr(ctx, set))
}

func (fs *FS) setLevel(ctx context.Context, set catalog.SetXattr) (err error) {
	var level block.Level
	if !set.Remove {
		if level, err = block.ParseLevel(string(set.Value)); err != nil {
			return err
		}
	}
	file, err := fs.node.Lookup(ctx, catalog.Self(set.Ino))
	if err != nil {
		return err
	}
	if err := set.Check(file.OwnLevel); err != nil {
		return err
	}
	return fs.node.SetLevel(ctx, file.Entry, level)
}
