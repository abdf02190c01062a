package fs

import (
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// inode is one of the kernel's inodes. While it has handles it is bound to
// their content; with none, it follows its file.
type inode struct {
	id  uint64
	ino block.Ino

	// These are guarded by FS.mu.
	lookups   uint64
	key       catalog.Key // that the kernel last found it by
	told      node.File   // what the kernel was last told
	attrUntil time.Time   // how long it may go on believing that
	nameUntil time.Time   // and that key still leads here
	handles   []*handle   // changed only with opening held too

	// For a directory, also guarded by FS.mu.
	namesUntil     time.Time // the latest nameUntil in it
	contendedUntil time.Time // its names are not to be kept before then

	opening sync.Mutex
	backing int32        // id of the file that the kernel serves it from, or 0
	paged   node.Content // the version that may be in its page cache
}

// binding returns one of the inode's open handles, or nil. It needs FS.mu or opening.
func (in *inode) binding() *node.Handle {
	if len(in.handles) == 0 {
		return nil
	}
	return in.handles[0].Handle
}

// inode returns the inode with a kernel id, and what the kernel knows of it.
func (fs *FS) inode(id uint64) (*inode, node.File) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	in := fs.inodes[id]
	return in, in.told
}

// keyIn returns the key of a name in the directory with a kernel id.
func (fs *FS) keyIn(dir uint64, name string) catalog.Key {
	in, _ := fs.inode(dir)
	return catalog.Key{Dir: in.ino, Name: name}
}

// inodeFor returns the inode that is bound to some content of a file, or else
// one that is free to be. It needs fs.mu.
func (fs *FS) inodeFor(file node.File, content node.Content) *inode {
	var free *inode
	for _, in := range fs.byIno[file.Ino] {
		if bound := in.binding(); bound == nil {
			free = in
		} else if bound.Content() == content {
			return in
		}
	}
	if free == nil {
		free = fs.newInode(file)
	}
	return free
}

func (fs *FS) newInode(file node.File) *inode {
	fs.lastID++
	in := &inode{id: fs.lastID, ino: file.Ino, told: file}
	fs.inodes[in.id] = in
	fs.byIno[in.ino] = append(fs.byIno[in.ino], in)
	return in
}

// Forget implements fuse.RawFileSystem.
func (fs *FS) Forget(id, lookups uint64) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if in := fs.inodes[id]; in != nil && in.ino != block.Root {
		in.lookups -= lookups
		fs.dropIfUnused(in)
	}
}

func (fs *FS) dropIfUnused(in *inode) {
	if in.lookups > 0 || len(in.handles) > 0 {
		return
	}
	delete(fs.inodes, in.id)
	fs.unname(in, in.key)
	fs.byIno[in.ino] = slices.DeleteFunc(fs.byIno[in.ino], func(other *inode) bool { return other == in })
	if len(fs.byIno[in.ino]) == 0 {
		delete(fs.byIno, in.ino)
	}
}
