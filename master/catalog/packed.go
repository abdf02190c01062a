package catalog

import (
	"encoding/binary"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
)

// packedEntry is an entry as it is held in memory, stored in snapshots and sent in
// messages. It is a third of an Entry's size, and has no pointers for the garbage
// collector to follow. Its layout is a stored format:
//
//	dirent  the name's length (2 bytes), the directory (8 bytes), the name, the ino
//	inode   flags, and then the fields in the order of coder.inode
//
// The numbers in the key are big-endian, so that entries sort by their bytes. A dirent
// is complete without the inode. A linked file's inode is packed with one of its names,
// and its further names have that short form.
type packedEntry string

const dirAt, nameAt = 2, 10

var (
	errMalformed = errors.New("it is malformed")
	errNoInode   = errors.New("it is only a further name of a file")
	errTooNew    = errors.New("it has a field or a form that is unknown to this blockfs")
)

func pack(e *Entry) packedEntry {
	const typicalSize = 160
	return packedEntry(appendEntry(make([]byte, 0, typicalSize), e))
}

func appendEntry(to []byte, e *Entry) []byte {
	c := coder{out: appendDirent(to, e.Dirent)}
	c.inode(&e.Inode, e.Ino)
	return c.out
}

func packDirent(d Dirent) packedEntry { return packedEntry(appendDirent(nil, d)) }

func appendDirent(to []byte, d Dirent) []byte {
	c := coder{out: appendKey(to, d.Key())}
	number(&c, &d.Ino, 0)
	return c.out
}

func appendKey(to []byte, key Key) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(len(key.Name)))
	return append(binary.BigEndian.AppendUint64(to, uint64(key.Dir)), key.Name...)
}

// searchKey returns a packedEntry that has only a key, to search a direntTable with.
func searchKey(key Key) packedEntry {
	var buffer [nameAt + MaxName + 1]byte
	// No entry has a name over MaxName, and one more byte is enough for it to sort right.
	return packedEntry(appendKey(buffer[:0], Key{key.Dir, key.Name[:min(len(key.Name), MaxName+1)]}))
}

func (p packedEntry) keyEnd() int { return nameAt + int(p[0])<<8 + int(p[1]) }

// sortKey orders by directory, then name.
func (p packedEntry) sortKey() string { return string(p[dirAt:p.keyEnd()]) }

func byKey(a, b packedEntry) bool { return a.sortKey() < b.sortKey() }

func (p packedEntry) key() Key {
	return Key{block.Ino(binary.BigEndian.Uint64([]byte(p[dirAt:nameAt]))), string(p[nameAt:p.keyEnd()])}
}

func (p packedEntry) ino() (ino block.Ino) {
	number(&coder{in: string(p[p.keyEnd():])}, &ino, 0)
	return ino
}

// unpack is for bytes that are known to be sound, such as those in an index. It returns
// nil for a further name.
func (p packedEntry) unpack() *Entry {
	if e := new(Entry); p.unpackTo(e) == nil {
		return e
	}
	return nil
}

// unpackTo overwrites an entry, which then shares memory with the packed one. For a
// further name it fills in only the Dirent, and fails with errNoInode.
func (p packedEntry) unpackTo(e *Entry) error {
	if len(p) < nameAt || len(p) < p.keyEnd() {
		return errMalformed
	}
	key, c := p.key(), coder{in: string(p[p.keyEnd():])}
	*e = Entry{Dirent: Dirent{Parent: key.Dir, Name: key.Name}}
	number(&c, &e.Ino, 0)
	if c.finish() == nil {
		return errNoInode
	}
	c.inode(&e.Inode, e.Ino)
	return c.finish()
}

// packInode packs an inode that has no name, as a Fallback's is.
func packInode(in *Inode, ino block.Ino) []byte {
	c := coder{out: []byte{}}
	c.inode(in, ino)
	return c.out
}

func unpackInode(packed []byte, ino block.Ino) (*Inode, error) {
	in, c := new(Inode), coder{in: string(packed)}
	c.inode(in, ino)
	return in, c.finish()
}

// AppendPacked appends an entry to a message or, if the entry is nil, only a key.
func AppendPacked(to []byte, key Key, e *Entry) []byte {
	if e == nil {
		return appendKey(append(to, 0), key)
	}
	return appendEntry(append(to, 1), e)
}

// Unpack reads what AppendPacked wrote: an entry and its key, or a key and a nil entry.
func Unpack(data []byte) (Key, *Entry, error) {
	if len(data) > nameAt {
		if p := packedEntry(data[1:]); data[0] == 0 && len(p) == p.keyEnd() {
			return p.key(), nil, nil
		} else if e := new(Entry); p.unpackTo(e) == nil {
			return e.Key(), e, nil
		}
	}
	return Key{}, nil, block.ErrInvalid.Errorf("an entry is malformed")
}

// inode is the layout of a packed inode. There are two ways to add a field to it:
//
//   - If an earlier build must not go on without the field, give it the next flag. An
//     earlier build then refuses the inodes that have it, and reads all others.
//   - If an earlier build may ignore and lose it, append it to the optional fields.
//     Those have their length before them, and a build reads only as many as it knows.
func (c *coder) inode(in *Inode, ino block.Ino) {
	hasXattrs, hasTTL, hasPending := len(in.Xattrs) > 0, in.TTL != nil, in.Pending != nil
	hasDraft, hasOptional, hasAtomicity := in.SyncedDraft != "", false, in.Atomicity != AtomicityUnset
	hasRdev, isLinked, isOpen := in.Rdev != 0, in.IsLinked(), in.OpenOn != ""
	c.flags(&in.OwnLevel, &in.OwnTTL, &in.Pinned, &in.Synced, &in.FirstPut, &hasXattrs, &hasTTL, &hasPending, &hasDraft, &hasOptional, &hasAtomicity,
		&hasRdev, &isLinked, &in.KeptAtomicity, &isOpen)
	number(c, &in.Mode, 0)
	number(c, &in.UID, 0)
	number(c, &in.GID, in.UID)
	number(c, &in.Ctime, 0)
	number(c, &in.Atime, in.Ctime)
	number(c, &in.Mtime, in.Ctime)
	number(c, &in.Written, in.Ctime)
	number(c, &in.Level, 0)
	c.version(&in.Version, ino, in.Level)
	number(c, &in.BytesID, in.Version.ID)
	number(c, &in.PairedWith, 0)
	c.text(&in.Target)
	number(c, &in.Children, 0)
	number(c, &in.Subdirs, 0)
	if hasXattrs {
		c.xattrs(&in.Xattrs)
	}
	if hasTTL {
		ttl := allocated(&in.TTL)
		c.text(&ttl.Text)
		number(c, &ttl.Span, 0)
	}
	if hasPending {
		pending := allocated(&in.Pending)
		isCheckpoint := pending.OpenOn != ""
		c.flags(&pending.SameBytes, &pending.Synced, &isCheckpoint)
		c.version(&pending.Version, ino, in.Level)
		number(c, &pending.Mtime, in.Ctime)
		number(c, &pending.Needs, 0)
		if isCheckpoint {
			c.text((*string)(&pending.OpenOn))
		}
	}
	if hasDraft {
		c.text((*string)(&in.SyncedDraft))
	}
	if hasAtomicity {
		number(c, &in.Atomicity, 0)
	}
	if hasRdev {
		number(c, &in.Rdev, 0)
	}
	if isLinked {
		number(c, &in.FurtherNames, 0)
	}
	if isOpen {
		c.text((*string)(&in.OpenOn))
	}
	if hasOptional { // this build knows none
		c.text(new(string))
	}
}

func (c *coder) version(v *block.Version, file block.Ino, fileLevel block.Level) {
	number(c, &v.ID, block.VersionID(file))
	number(c, &v.Level, fileLevel)
	number(c, &v.Size, 0)
	number(c, &v.Uncompressed, 0)
	c.bytes((*[]byte)(&v.Sums))
}

// allocated returns what a field points to, making that first if it is nil.
func allocated[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}
