package faultfs

import (
	"maps"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// handlers answers the kernel's requests. The kernel has already checked names and kinds of file.
type handlers struct {
	fuse.RawFileSystem
	disk *Disk
}

// fillEntry tells the kernel what is at a name.
func (d *Disk) fillEntry(dir *inode, name string, out *fuse.EntryOut) fuse.Status {
	in := dir.entries[name]
	if in == nil {
		return fuse.ENOENT
	}
	if in.id == 0 {
		in.id, in.path = uint64(len(d.inodes)), path.Join(dir.path, name)
		d.inodes = append(d.inodes, in)
	}
	out.NodeId, out.Attr = in.id, in.attr()
	out.SetEntryTimeout(cacheTime)
	out.SetAttrTimeout(cacheTime)
	return fuse.OK
}

// rebind changes what some names lead to, atomically, unless that would drop a directory that is not
// empty.
func (d *Disk) rebind(c ...entry) fuse.Status {
	for _, e := range c {
		if old := e.dir.entries[e.name]; old != nil && len(old.entries) > 0 && old != c[0].child {
			return fuse.Status(syscall.ENOTEMPTY)
		}
	}
	d.clock++
	for i, e := range c {
		c[i].when, e.dir.modified = d.clock, time.Now()
		if old := e.dir.entries[e.name]; old != nil {
			old.links--
		}
		delete(e.dir.entries, e.name)
		if e.child != nil {
			e.dir.entries[e.name] = e.child
			e.child.links++
			e.child.path = path.Join(e.dir.path, e.name)
		}
	}
	d.unsynced = append(d.unsynced, c)
	return fuse.OK
}

func (d *Disk) add(op Op, dir uint64, name string, child func() *inode, out *fuse.EntryOut) fuse.Status {
	return d.serve(op, dir, name, func(dir *inode) fuse.Status {
		d.rebind(entry{dir: dir, name: name, child: child()})
		return d.fillEntry(dir, name, out)
	})
}

func (h handlers) Lookup(_ <-chan struct{}, req *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return h.disk.serve(Lookup, req.NodeId, name, func(dir *inode) fuse.Status { return h.disk.fillEntry(dir, name, out) })
}

func (h handlers) Create(_ <-chan struct{}, req *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	out.OpenFlags = openFlags
	return h.disk.add(Create, req.NodeId, name, func() *inode { return newInode(req.Mode) }, &out.EntryOut)
}

func (h handlers) Mkdir(_ <-chan struct{}, req *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return h.disk.add(Mkdir, req.NodeId, name, func() *inode { return newInode(syscall.S_IFDIR | req.Mode) }, out)
}

func (h handlers) Link(_ <-chan struct{}, req *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return h.disk.add(Link, req.NodeId, name, func() *inode { return h.disk.inodes[req.Oldnodeid] }, out)
}

func (h handlers) Unlink(_ <-chan struct{}, req *fuse.InHeader, name string) fuse.Status {
	return h.disk.serve(Remove, req.NodeId, name, func(dir *inode) fuse.Status { return h.disk.rebind(entry{dir: dir, name: name}) })
}

func (h handlers) Rmdir(cancel <-chan struct{}, req *fuse.InHeader, name string) fuse.Status {
	return h.Unlink(cancel, req, name)
}

func (h handlers) Rename(_ <-chan struct{}, req *fuse.RenameIn, from, to string) fuse.Status {
	if req.Flags != 0 {
		return fuse.EINVAL
	}
	return h.disk.serve(Rename, req.Newdir, to, func(toDir *inode) fuse.Status {
		fromDir := h.disk.inodes[req.NodeId]
		return h.disk.rebind(entry{dir: toDir, name: to, child: fromDir.entries[from]}, entry{dir: fromDir, name: from})
	})
}

func (h handlers) FsyncDir(_ <-chan struct{}, req *fuse.FsyncIn) fuse.Status {
	return h.disk.serve(Sync, req.NodeId, "", func(dir *inode) fuse.Status {
		h.disk.unsynced = slices.DeleteFunc(h.disk.unsynced, func(made change) bool {
			if !slices.ContainsFunc(made, func(e entry) bool { return e.dir == dir }) {
				return false
			}
			for _, e := range made {
				e.applyTo(e.dir.durableEntries)
			}
			return true
		})
		return fuse.OK
	})
}

func (h handlers) OpenDir(_ <-chan struct{}, req *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return h.disk.serve(Open, req.NodeId, "", func(dir *inode) fuse.Status {
		h.disk.clock++
		out.Fh = h.disk.clock
		for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
			h.disk.listings[out.Fh] = append(h.disk.listings[out.Fh], fuse.DirEntry{Name: name, Mode: dir.entries[name].mode})
		}
		return fuse.OK
	})
}

func (h handlers) ReadDir(_ <-chan struct{}, req *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return h.disk.serve(List, req.NodeId, "", func(*inode) fuse.Status {
		for _, e := range h.disk.listings[req.Fh][req.Offset:] {
			if !out.AddDirEntry(e) {
				break
			}
		}
		return fuse.OK
	})
}

func (h handlers) ReleaseDir(req *fuse.ReleaseIn) {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	delete(h.disk.listings, req.Fh)
}
