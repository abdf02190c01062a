package fs

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node"
)

// inode is one of the kernel's inodes. While it has handles it is bound to
// their content; with none, it follows its file.
type inode struct {
	id  uint64
	ino block.Ino

	// These are guarded by FS.mu.
	lookups    uint64
	blank      bool // see retry; it is not in FS.byIno, so the kernel may keep nothing of it
	at         dentry
	told       node.File // what the kernel was last told
	resized    bool      // it has been told different sizes, and replies can overtake each other
	attrUntil  time.Time // how long it may go on believing that
	asker      uint32    // the thread that has had all it may believe, or 0 if there may be several
	forgetting bool      // it will forget that by itself: see ownchange.go
	owner      uint32    // the first that it was told, or the last that it set
	ownerMoved bool      // it has been told another
	handles    []*handle // changed only with opening held too

	// For a directory, also guarded by FS.mu.
	names          map[string]named
	namesUntil     time.Time // the latest of their terms
	shedUntil      time.Time // what that was when it was last shed
	shedding       bool
	contendedUntil time.Time // its names are not to be kept before then

	ready   atomic.Pointer[node.Handle] // see enterBlank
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

// inodeFor returns the inode at a dentry that is bound to some content of a file,
// or else one that is free to be. It needs fs.mu.
//
// What another node has renamed gets a new inode. With the old one under both
// names, the kernel would answer a rename from one to the other by itself.
func (fs *FS) inodeFor(at dentry, file node.File, content node.Content) *inode {
	var free *inode
	for _, in := range fs.byIno[file.Ino] {
		switch bound := in.binding(); {
		case in.at != at:
		case bound == nil:
			free = in
		case bound.Content() == content && !bound.Spoiled():
			return in
		}
	}
	if free == nil {
		free = fs.newInode(at, file)
	}
	return free
}

func (fs *FS) isOpen(file block.Ino) bool {
	return slices.ContainsFunc(fs.byIno[file], func(in *inode) bool { return in.binding() != nil })
}

// newBlankInode returns an inode that no other lookup will find.
func (fs *FS) newBlankInode(at dentry, file node.File) *inode {
	fs.lastID++
	in := &inode{id: fs.lastID, ino: file.Ino, at: at, told: file, owner: file.UID, blank: true}
	fs.inodes[in.id] = in
	return in
}

func (fs *FS) newInode(at dentry, file node.File) *inode {
	in := fs.newBlankInode(at, file)
	in.blank = false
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
	delete(fs.untold, in)
	in.at.unlink(in)
	fs.byIno[in.ino] = slices.DeleteFunc(fs.byIno[in.ino], func(other *inode) bool { return other == in })
	if len(fs.byIno[in.ino]) == 0 {
		delete(fs.byIno, in.ino)
	}
}
