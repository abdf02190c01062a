package catalog

import (
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// Entry is a file, directory or symlink. An entry in the catalog is never
// changed, only replaced, so it can be shared freely.
type Entry struct {
	Ino    block.Ino
	Parent block.Ino
	Name   string

	Mode     uint32 // type and permissions, as in stat(2)
	UID, GID uint32 `msgpack:",omitempty"`
	// Times are in Unix nanoseconds.
	Atime, Mtime, Ctime int64

	Xattrs map[string][]byte `msgpack:",omitempty"`
	// Level is the level in force for a file, and the one set on a directory.
	Level    block.Level `msgpack:",omitempty"`
	OwnLevel bool        `msgpack:",omitempty"` // set on the entry, not inherited
	// TTL is inherited as Level is, and counts from Written.
	TTL    *block.TTL `msgpack:",omitempty"`
	OwnTTL bool       `msgpack:",omitempty"`
	Pinned bool       `msgpack:",omitempty"`

	// Origin is the version in which the file's bytes were written, and Written is
	// when. A change of level makes a new version, but keeps both. Origin is 0
	// until the file is first published.
	Origin  block.VersionID `msgpack:",omitempty"`
	Written int64           `msgpack:",omitempty"`
	Follows block.VersionID `msgpack:",omitempty"` // the Origin of its partner in a map output: see pair.go

	Version block.Version `msgpack:",omitempty"`
	Pending *Pending      `msgpack:",omitempty"`
	// Synced marks a file that has been promised to survive a power cut, so that
	// no version may take its place that would not.
	Synced bool `msgpack:",omitempty"`
	// SyncedDraft is the node, if any, that has synced newer bytes than Version in
	// a draft. While that node is away, the file cannot be read.
	SyncedDraft block.NodeID `msgpack:",omitempty"`
	// Unborn marks a BlockId whose first put is under way. If that put fails,
	// the name goes.
	Unborn bool `msgpack:",omitempty"`

	Target   string `msgpack:",omitempty"` // of a symlink
	Children uint32 `msgpack:",omitempty"`
	Subdirs  uint32 `msgpack:",omitempty"`
}

// Pending is a version that is stored in full, but not yet published: its node is
// waiting to hear from the kernel that the close was really the last.
type Pending struct {
	Version   block.Version
	Mtime     int64
	SameBytes bool `msgpack:",omitempty"` // only the level has changed
	Synced    bool `msgpack:",omitempty"` // its replicas have been synced
	// Needs, if set, is a version that this one must not be published without.
	Needs block.VersionID `msgpack:",omitempty"`
}

// IsDir reports whether the entry is a directory.
func (e *Entry) IsDir() bool { return e.Mode&syscall.S_IFMT == syscall.S_IFDIR }

// IsFile reports whether the entry is a regular file, and so a block.
func (e *Entry) IsFile() bool { return e.Mode&syscall.S_IFMT == syscall.S_IFREG }

// Key returns the entry's name in its directory.
func (e *Entry) Key() Key { return Key{e.Parent, e.Name} }

// Weight is roughly how many bytes the entry takes, in memory or in a message.
func (e *Entry) Weight() int {
	const fixed = 256
	weight := fixed + len(e.Name) + len(e.Target) + len(e.Version.Sums) + xattrSize(e.Xattrs)
	if e.Pending != nil {
		weight += len(e.Pending.Version.Sums)
	}
	return weight
}

// Key addresses an entry: by its name in a directory, or, as Self gives it, by
// its ino. The root has the empty name in directory 0.
type Key struct {
	Dir  block.Ino
	Name string
}

// No entry has these names.
const selfName, everyName = ".", "/"

// Self returns the key of an entry wherever it is.
func Self(ino block.Ino) Key { return Key{ino, selfName} }

// IsSelf reports whether the key came from Self.
func (k Key) IsSelf() bool { return k.Name == selfName }

// Everything returns a key that stands for every name in a directory.
func Everything(dir block.Ino) Key { return Key{dir, everyName} }

// IsEverything reports whether the key came from Everything.
func (k Key) IsEverything() bool { return k.Name == everyName }

// versionIDs lists the entry's published and pending versions.
func (e *Entry) versionIDs() []block.VersionID {
	var ids []block.VersionID
	if e.Version.ID != 0 {
		ids = append(ids, e.Version.ID)
	}
	if e.Pending != nil {
		ids = append(ids, e.Pending.Version.ID)
	}
	return ids
}

// Privileges returns the mode bits that make a file run as its owner or group.
func (e *Entry) Privileges() uint32 {
	switch {
	case !e.IsFile():
		return 0
	case e.Mode&syscall.S_IXGRP == 0:
		return e.Mode & syscall.S_ISUID
	}
	return e.Mode & (syscall.S_ISUID | syscall.S_ISGID)
}
