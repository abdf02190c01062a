package inodes

import (
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// Dentry is a name in one of the kernel's directories. A directory too can have
// several inodes, so the catalog's key alone does not identify a dentry.
type Dentry struct {
	DirID uint64
	catalog.Key
}

// Inode is one of the kernel's inodes. Its state is read through a View.
type Inode struct {
	ID   uint64
	Data DataPath
	state
}

// DataPath says how the kernel reaches an inode's bytes. Its lock is held throughout each
// open and release of the inode, so the inode's handles do not change while it is held.
type DataPath struct {
	sync.Mutex
	BackingID int32       // the passthrough file that the kernel serves the inode from, or 0
	PageCache vfs.Content // the version that the inode's page cache may hold, or 0
	// CachedByWriter says that the inode's last handle could write, and left the page cache that version.
	CachedByWriter bool
}

// state is the part of an inode that Table.mu guards.
type state struct {
	file    block.Ino
	at      Dentry
	lookups uint64 // the kernel's references
	private bool

	lastAttr vfs.File
	// sizeChanged means that the kernel has been given different sizes. Replies can
	// overtake each other, so it may be going by any of them.
	sizeChanged  bool
	owner        uint32 // the first owner that the kernel was given, or the last that it set
	ownerChanged bool   // the kernel has also been given another

	handles []Handle
	content vfs.Content // that of the handles
	lent    vfs.Content // the last draft for which another dentry has borrowed the inode
	corrupt bool        // the handles read a local copy that has been found bad
}

// View is an inode's state at one moment.
type View struct {
	Inode *Inode
	File  block.Ino
	At    Dentry // that the inode belongs to
	// Private marks an inode that was made for one lookup, and that no other lookup finds.
	// The kernel may cache nothing about it. It stops being private when it is opened.
	Private  bool
	LastAttr vfs.File // what the kernel was last told
	Binding  Binding
	Handles  int

	// Unnamed marks the inode of a file that O_TMPFILE has made, and that has never had a name.
	Unnamed bool

	FileInodes int  // how many inodes the file has, not counting private ones
	FileIsOpen bool // one of those has a handle
}

func (s *state) isUnnamed() bool { return s.at.Name == "" && s.lastAttr.IsFile() }

// Child returns the dentry for a name in a directory.
func (v *View) Child(name string) Dentry {
	return Dentry{DirID: v.Inode.ID, Key: catalog.Key{Dir: v.File, Name: name}}
}
