package catalog

import (
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// Inode is a file, directory, symlink or special file, apart from its name. Its number
// is in the Dirent that leads to it.
type Inode struct {
	Mode     uint32 // type and permissions, as in stat(2)
	UID, GID uint32 `msgpack:",omitempty"`
	Rdev     uint32 `msgpack:",omitempty"` // of a device node, as the kernel encodes it
	// Times are in Unix nanoseconds.
	Atime, Mtime, Ctime int64

	Xattrs map[string][]byte `msgpack:",omitempty"`
	// Level is the level in force for a file. A directory has one only with OwnLevel.
	Level block.Level `msgpack:",omitempty"`
	// OwnLevel and OwnTTL say that the value was set on this inode, and not inherited.
	OwnLevel, OwnTTL bool `msgpack:",omitempty"`
	// Pinned says that the pin was set on this inode. It covers all that is below a directory.
	Pinned bool `msgpack:",omitempty"`
	// TTL is the time to live. It is inherited as Level is, and counts from Written.
	TTL *block.TTL `msgpack:",omitempty"`
	// Atomicity is only what was set on this inode, or kept by it. IsAtomic gives what is in force.
	Atomicity Atomicity `msgpack:",omitempty"`
	// KeptAtomicity says that nobody has set Atomicity: it is what was in force when the file got
	// a second name. Like an inherited level, it lasts until the file is moved with only one.
	KeptAtomicity bool `msgpack:",omitempty"`
	// FurtherNames counts the names that lead to the inode, less one. It is 0 for a directory.
	FurtherNames uint16 `msgpack:",omitempty"`

	// BytesID identifies the file's bytes, by the version in which they were written,
	// and Written is when that was. A change of level makes a new version, but keeps
	// both. BytesID is 0 until the file is first published.
	BytesID block.VersionID `msgpack:",omitempty"`
	Written int64           `msgpack:",omitempty"`
	// PairedWith is the BytesID of the other file of a map output, if that file came
	// first: see pairTable.
	PairedWith block.VersionID `msgpack:",omitempty"`

	// Version is the published version. Its ID is 0 if there is none.
	Version block.Version `msgpack:",omitempty"`
	Pending *Pending      `msgpack:",omitempty"`
	// SyncedDraft is the node, if any, that has synced newer bytes than Version in
	// a draft. While that node is away, the file cannot be read.
	SyncedDraft block.NodeID `msgpack:",omitempty"`
	// OpenOn is the node, if any, whose writer still had the file open when Version was
	// published, or the file made. A node that stops may leave it set: see MarkClosed.
	OpenOn block.NodeID `msgpack:",omitempty"`
	// Synced says that the file has been promised to survive a power cut. A version
	// on disk must then be synced before it takes the place of this one.
	Synced bool `msgpack:",omitempty"`
	// FirstPut says that the file is being made by a put that is under way. If that
	// put fails, the name is removed.
	FirstPut bool `msgpack:",omitempty"`

	Target string `msgpack:",omitempty"` // of a symlink
	// Children counts the names in a directory, and Subdirs the directories among them.
	Children, Subdirs uint32 `msgpack:",omitempty"`
}

// Pending is a version that is stored in full, but not yet published. Its node is
// waiting to hear from the kernel that the close was really the last.
type Pending struct {
	Version   block.Version
	Mtime     int64
	SameBytes bool `msgpack:",omitempty"` // only the level has changed
	Synced    bool `msgpack:",omitempty"` // its replicas have been synced
	// Needs, if set, is a version that this one must not be published without: that
	// of the other file of a map output.
	Needs block.VersionID `msgpack:",omitempty"`
	// OpenOn is set for a checkpoint, whose writer goes on. It becomes Inode.OpenOn.
	OpenOn block.NodeID `msgpack:",omitempty"`
}

// IsDir reports whether the inode is a directory.
func (in *Inode) IsDir() bool { return in.Mode&syscall.S_IFMT == syscall.S_IFDIR }

// IsFile reports whether the inode is a regular file, and so a block.
func (in *Inode) IsFile() bool { return in.Mode&syscall.S_IFMT == syscall.S_IFREG }

// IsSpecial reports whether the inode is a FIFO, a socket or a device node. It has no bytes,
// and each kernel serves its opens alone.
func (in *Inode) IsSpecial() bool { return isSpecial(in.Mode) }

func isSpecial(mode uint32) bool {
	kind := mode & syscall.S_IFMT
	return kind == syscall.S_IFIFO || kind == syscall.S_IFSOCK || kind == syscall.S_IFCHR || kind == syscall.S_IFBLK
}

// IsLinked reports whether the inode has more than one name.
func (in *Inode) IsLinked() bool { return in.FurtherNames > 0 }

// Links returns the inode's link count, as in stat(2).
func (in *Inode) Links() uint32 {
	if in.IsDir() {
		return 2 + in.Subdirs
	}
	return 1 + uint32(in.FurtherNames)
}

// OnDisk reports whether the inode has a published version at a level with disk.
func (in *Inode) OnDisk() bool { return in.Version.ID != 0 && in.Version.Level.Disk() }

// Privileges returns the mode bits that make a file run as its owner or group. A special
// file cannot be run, but chown(2) clears them there too.
func (in *Inode) Privileges() uint32 {
	switch {
	case !in.IsFile() && !in.IsSpecial():
		return 0
	case in.Mode&syscall.S_IXGRP == 0:
		return in.Mode & syscall.S_ISUID
	}
	return in.Mode & (syscall.S_ISUID | syscall.S_ISGID)
}

// versionIDs lists the inode's published and pending versions.
func (in *Inode) versionIDs() []block.VersionID {
	var ids []block.VersionID
	if in.Version.ID != 0 {
		ids = append(ids, in.Version.ID)
	}
	if in.Pending != nil {
		ids = append(ids, in.Pending.Version.ID)
	}
	return ids
}
