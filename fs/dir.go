package fs

import (
	"cmp"
	"context"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// OpenDir asks nothing of the node: the directory is listed at its first read.
func (fs *FS) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.Fh = fs.handles.addDir()
	return fuse.OK
}

// ReleaseDir also ends the commands that were run on the directory.
func (fs *FS) ReleaseDir(in *fuse.ReleaseIn) { fs.commands.End(&fs.handles.removeDir(in.Fh).session) }

// ReadDir lists as many names as fit in the reply.
func (fs *FS) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	entries, status := fs.listing(cancel, in)
	for _, e := range entries {
		if !out.AddDirEntry(direntOf(e)) {
			break
		}
	}
	return status
}

// ReadDirPlus also looks up the names that it can without asking the master. The kernel
// ignores an entry that is left empty.
func (fs *FS) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	if in.Offset == 0 {
		fs.prefill.noteListing()
	}
	filesToo := fs.prefill.wanted()
	entries, status := fs.listing(cancel, in)
	dir := fs.inodes.Get(in.NodeId)
	for _, e := range entries {
		reply := out.AddDirLookupEntry(direntOf(e))
		if reply == nil {
			break
		}
		if isDot := e.Parent == 0; isDot || !filesToo && !e.IsDir() {
			continue
		}
		since := fs.cache.Generation()
		if file, ok := fs.names.Peek(e.Key()); ok && file.Ino == e.Ino {
			entry := fs.resolver.enter(dir.Child(e.Name), file, since)
			setEntry(reply, &entry)
		}
	}
	return status
}

func direntOf(e *catalog.Entry) fuse.DirEntry {
	return fuse.DirEntry{Name: e.Name, Ino: uint64(e.Ino), Mode: e.Mode}
}

// listing returns a directory's entries from a read's offset on. Only a read from the start
// asks the node again, so that offsets keep their meaning while the directory changes.
func (fs *FS) listing(cancel <-chan struct{}, in *fuse.ReadIn) ([]*catalog.Entry, fuse.Status) {
	h := fs.handles.dir(in.Fh)
	h.mu.Lock()
	defer h.mu.Unlock()
	if in.Offset == 0 || h.entries == nil {
		dir := fs.inodes.Get(in.NodeId)
		status := fs.errors.run(cancel, &in.InHeader, "list", dir.LastAttr.Name, func(ctx context.Context) error {
			entries, err := fs.names.List(ctx, dir.File)
			if err == nil {
				h.entries = append([]*catalog.Entry{
					{Dirent: catalog.Dirent{Name: ".", Ino: dir.File}, Inode: catalog.Inode{Mode: dir.LastAttr.Mode}},
					{
						Dirent: catalog.Dirent{Name: "..", Ino: cmp.Or(dir.LastAttr.Parent, block.Root)},
						Inode:  catalog.Inode{Mode: dir.LastAttr.Mode},
					},
				}, entries...)
			}
			return err
		})
		if !status.Ok() {
			return nil, status
		}
	}
	return h.entries[min(in.Offset, uint64(len(h.entries))):], fuse.OK
}

// FsyncDir makes every change to any name so far survive a power cut.
func (fs *FS) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	dir := fs.inodes.Get(in.NodeId)
	return fs.errors.run(cancel, &in.InHeader, "fsync", "", func(ctx context.Context) error { return fs.names.SyncDir(ctx, dir.File) })
}
