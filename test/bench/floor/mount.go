package main

import (
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/bench"
)

// A mount answers the kernel. The embedded default refuses OPENDIR and GETXATTR, which makes the
// kernel stop sending them, and cache listings. This file has the requests about names.
type mount struct {
	fuse.RawFileSystem
	server       *fuse.Server
	names        *namespace
	disk         disk
	leader, peer *client
}

func (m *mount) Init(server *fuse.Server) { m.server = server }

// commit returns once a majority has a record of a change.
func (m *mount) commit() error { return m.leader.call(record, nil) }

func (m *mount) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	m.names.Lock()
	defer m.names.Unlock()
	n := m.names.nodes[in.NodeId].children[name]
	if n == nil {
		return fuse.ENOENT
	}
	n.describe(out)
	return fuse.OK
}

func (m *mount) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	m.names.Lock()
	defer m.names.Unlock()
	dir := m.names.nodes[in.NodeId]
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
	m.names.Lock()
	m.names.create(&in.InHeader, name, fuse.S_IFDIR|in.Mode, out)
	m.names.Unlock()
	return fuse.ToStatus(m.commit())
}

func (m *mount) Rename(_ <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	m.names.Lock()
	source, target := m.names.nodes[in.NodeId].children, m.names.nodes[in.Newdir].children
	replaced := target[to]
	target[to] = source[from]
	delete(source, from)
	m.names.Unlock()
	return m.commitRemoval(replaced)
}

func (m *mount) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	m.names.Lock()
	children := m.names.nodes[in.NodeId].children
	n := children[name]
	if n != nil && len(n.children) > 0 {
		m.names.Unlock()
		return fuse.Status(syscall.ENOTEMPTY)
	}
	delete(children, name)
	m.names.Unlock()
	return m.commitRemoval(n)
}

func (m *mount) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return m.Unlink(cancel, in, name)
}

// commitRemoval is commit for a change that may have left a node without a name.
func (m *mount) commitRemoval(n *node) fuse.Status {
	return fuse.ToStatus(m.leader.call(record, func() error {
		if n != nil && n.path != "" {
			m.disk.removals <- func() { m.discard(n) }
		}
		return nil
	}))
}

func (m *mount) discard(n *node) {
	m.names.Lock()
	for server, id := range n.backing {
		_ = server.UnregisterBackingFd(id) // a failure only keeps the file's space in use
	}
	m.names.Unlock()
	must(os.Remove(n.path))
}

// SetXAttr takes any level on a directory to mean two copies.
func (m *mount) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, _ []byte) fuse.Status {
	if name != bench.LevelAttribute {
		return fuse.ENOTSUP
	}
	m.names.Lock()
	defer m.names.Unlock()
	m.names.nodes[in.NodeId].twoCopies = true
	return fuse.OK
}
