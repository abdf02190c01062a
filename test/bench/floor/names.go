package main

import (
	"maps"
	"slices"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/bench"
)

// A mount answers the kernel. The embedded default refuses OPENDIR and GETXATTR, which makes the
// kernel stop sending them, and cache listings. This file has the requests about names.
type mount struct {
	fuse.RawFileSystem
	*worker
	device device
}

func (m *mount) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	n := m.nodes[in.NodeId].children[name]
	if n == nil {
		return fuse.ENOENT
	}
	n.describe(out)
	return fuse.OK
}

func (m *mount) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	dir := m.nodes[in.NodeId]
	if in.Offset == 0 {
		dir.listing = slices.Collect(maps.Keys(dir.children))
	}
	for next := in.Offset; next < uint64(len(dir.listing)); next++ {
		name := dir.listing[next]
		if n := dir.children[name]; n != nil {
			entry := out.AddDirLookupEntry(fuse.DirEntry{Name: name, Mode: n.attr.Mode, Ino: n.attr.Ino, Off: next + 1})
			if entry == nil {
				break
			}
			n.describe(entry)
		}
	}
	return fuse.OK
}

func (m *mount) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	m.commit()
	m.nodes.create(&in.InHeader, name, fuse.S_IFDIR|in.Mode, out)
	return fuse.OK
}

func (m *mount) Rename(_ <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	m.commit()
	source, target := m.nodes[in.NodeId].children, m.nodes[in.Newdir].children
	if replaced := target[to]; replaced != nil {
		m.removed = append(m.removed, replaced)
	}
	target[to] = source[from]
	delete(source, from)
	return fuse.OK
}

func (m *mount) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	children := m.nodes[in.NodeId].children
	n := children[name]
	switch {
	case n == nil:
		return fuse.ENOENT
	case len(n.children) > 0:
		return fuse.Status(syscall.ENOTEMPTY)
	}
	m.commit()
	delete(children, name)
	m.removed = append(m.removed, n)
	return fuse.OK
}

func (m *mount) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return m.Unlink(cancel, in, name)
}

// SetXAttr takes any level on a directory to mean two copies.
func (m *mount) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, _ []byte) fuse.Status {
	if name != bench.LevelAttribute {
		return fuse.ENOTSUP
	}
	m.nodes[in.NodeId].twoCopies = true
	return fuse.OK
}
