package fs

import (
	"cmp"
	"context"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// dirHandle is an open directory.
type dirHandle struct {
	mu      sync.Mutex
	entries []*catalog.Entry // as of the last read from the start
	console console
}

func (fs *FS) dir(id uint64) *dirHandle {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.dirs[id]
}

// OpenDir implements fuse.RawFileSystem.
func (fs *FS) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.lastID++
	fs.dirs[fs.lastID], out.Fh = &dirHandle{}, fs.lastID
	return fuse.OK
}

// ReleaseDir implements fuse.RawFileSystem.
func (fs *FS) ReleaseDir(req *fuse.ReleaseIn) {
	fs.dir(req.Fh).console.close(fs)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.dirs, req.Fh)
}

// ReadDir implements fuse.RawFileSystem.
func (fs *FS) ReadDir(cancel <-chan struct{}, req *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return fs.readDir(cancel, req, func(_ *catalog.Entry, line fuse.DirEntry) bool { return out.AddDirEntry(line) })
}

// ReadDirPlus also looks up the entries that it can without asking the master.
func (fs *FS) ReadDirPlus(cancel <-chan struct{}, req *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	if req.Offset == 0 {
		fs.priming.listing()
	}
	filesToo := fs.priming.wanted()
	return fs.readDir(cancel, req, func(e *catalog.Entry, line fuse.DirEntry) bool {
		entry := out.AddDirLookupEntry(line)
		if entry != nil && e.Parent != 0 && (filesToo || e.IsDir()) {
			_ = fs.enter(fs.dentry(req.NodeId, e.Name), entry, func() (node.File, error) { // or else it stays blank
				if file, ok := fs.node.Peek(e.Key()); ok && file.Ino == e.Ino {
					return file, nil
				}
				return node.File{}, block.ErrNotFound
			})
		}
		return entry != nil
	})
}

func (fs *FS) readDir(cancel <-chan struct{}, req *fuse.ReadIn, add func(*catalog.Entry, fuse.DirEntry) bool) fuse.Status {
	dir := fs.dir(req.Fh)
	dir.mu.Lock()
	defer dir.mu.Unlock()
	if req.Offset == 0 || dir.entries == nil {
		in, told := fs.inode(req.NodeId)
		var entries []*catalog.Entry
		list := func(ctx context.Context) (err error) {
			entries, err = fs.node.List(ctx, in.ino)
			return err
		}
		if status := fs.answer(cancel, &req.InHeader, "list", told.Name, list); !status.Ok() {
			return status
		}
		dir.entries = append([]*catalog.Entry{
			{Name: ".", Ino: in.ino, Mode: told.Mode},
			{Name: "..", Ino: cmp.Or(told.Parent, block.Root), Mode: told.Mode},
		}, entries...)
	}
	for _, e := range dir.entries[min(req.Offset, uint64(len(dir.entries))):] {
		if !add(e, fuse.DirEntry{Name: e.Name, Ino: uint64(e.Ino), Mode: e.Mode}) {
			break
		}
	}
	return fuse.OK
}

// FsyncDir implements fuse.RawFileSystem.
func (fs *FS) FsyncDir(cancel <-chan struct{}, req *fuse.FsyncIn) fuse.Status {
	return fs.answer(cancel, &req.InHeader, "fsync", "", fs.node.SyncNames)
}
