package fs

import (
	"cmp"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// dirHandle is an open directory.
type dirHandle struct {
	mu      sync.Mutex
	entries []*catalog.Entry // as of the last read from the start
	report  []byte           // what is left to send of a status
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
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.dirs, req.Fh)
}

// ReadDir implements fuse.RawFileSystem.
func (fs *FS) ReadDir(cancel <-chan struct{}, req *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	dir := fs.dir(req.Fh)
	dir.mu.Lock()
	defer dir.mu.Unlock()
	if req.Offset == 0 || dir.entries == nil {
		in, told := fs.inode(req.NodeId)
		entries, err := fs.node.List(interruptible(cancel), in.ino)
		if err != nil {
			return fs.status("list", told.Name, err)
		}
		dir.entries = append([]*catalog.Entry{
			{Name: ".", Ino: in.ino, Mode: told.Mode},
			{Name: "..", Ino: cmp.Or(told.Parent, block.Root), Mode: told.Mode},
		}, entries...)
	}
	for _, e := range dir.entries[min(req.Offset, uint64(len(dir.entries))):] {
		if !out.AddDirEntry(fuse.DirEntry{Name: e.Name, Ino: uint64(e.Ino), Mode: e.Mode}) {
			break
		}
	}
	return fuse.OK
}

// FsyncDir implements fuse.RawFileSystem.
func (fs *FS) FsyncDir(cancel <-chan struct{}, _ *fuse.FsyncIn) fuse.Status {
	return fs.status("fsync", "", fs.node.SyncNames(interruptible(cancel)))
}
