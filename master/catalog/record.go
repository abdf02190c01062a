package catalog

import (
	"encoding/binary"

	"github.com/blockfs/blockfs/internal/block"
)

// record is an entry as the catalog keeps it, in memory and in snapshots. It is a
// third of an Entry's size, and has no pointers for the garbage collector to
// follow. The layout is the name's length, the directory, the name, and then the
// fields in the order of coder.entry.
type record string

const dirAt, nameAt = 2, 10

// probe returns a record that has only a key, to search with.
func probe(key Key) record {
	var buffer [nameAt + MaxName + 1]byte
	// A longer name is no entry's, and its start sorts as it would.
	return record(appendKey(buffer[:0], Key{key.Dir, key.Name[:min(len(key.Name), MaxName+1)]}))
}

func appendKey(to []byte, key Key) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(len(key.Name)))
	return append(binary.BigEndian.AppendUint64(to, uint64(key.Dir)), key.Name...)
}

func (r record) fieldsAt() int { return nameAt + int(r[0])<<8 + int(r[1]) }

// byKey orders by directory, then name.
func byKey(a, b record) bool { return a[dirAt:a.fieldsAt()] < b[dirAt:b.fieldsAt()] }

func (r record) key() Key {
	return Key{block.Ino(binary.BigEndian.Uint64([]byte(r[dirAt:nameAt]))), string(r[nameAt:r.fieldsAt()])}
}

func (r record) ino() (ino block.Ino) {
	number(&coder{in: string(r[r.fieldsAt():])}, &ino, 0)
	return ino
}

func pack(e *Entry) record {
	const typicalSize = 160
	c := coder{out: appendKey(make([]byte, 0, typicalSize), e.Key())}
	c.entry(e)
	return record(c.out)
}

// AppendPacked appends an entry or, with nil, only a key. Unpack reads that.
func AppendPacked(to []byte, key Key, e *Entry) []byte {
	if e == nil {
		return appendKey(append(to, 0), key)
	}
	c := coder{out: appendKey(append(to, 1), e.Key())}
	c.entry(e)
	return c.out
}

// Unpack returns an entry and its key, or only a key.
func Unpack(data []byte) (Key, *Entry, error) {
	if len(data) > nameAt {
		if r := record(data[1:]); data[0] == 0 && len(r) == r.fieldsAt() {
			return r.key(), nil, nil
		} else if e := new(Entry); r.unpackTo(e) {
			return e.Key(), e, nil
		}
	}
	return Key{}, nil, block.ErrInvalid.Errorf("an entry is malformed")
}

// unpack returns the entry of a record that is known to be sound.
func (r record) unpack() *Entry {
	e := new(Entry)
	r.unpackTo(e)
	return e
}

// unpackTo overwrites an entry, and reports whether the bytes were a record.
func (r record) unpackTo(e *Entry) bool {
	if len(r) < nameAt || len(r) < r.fieldsAt() {
		return false
	}
	key, c := r.key(), coder{in: string(r[r.fieldsAt():])}
	*e = Entry{Parent: key.Dir, Name: key.Name}
	c.entry(e)
	return !c.short && c.in == ""
}

// entry is the layout of a record's fields. It is a stored format: see
// snapshotFormat.
func (c *coder) entry(e *Entry) {
	number(c, &e.Ino, 0)
	hasXattrs, hasTTL, hasPending := len(e.Xattrs) > 0, e.TTL != nil, e.Pending != nil
	hasDraft := e.SyncedDraft != ""
	c.flags(&e.OwnLevel, &e.OwnTTL, &e.Pinned, &e.Synced, &e.Unborn, &hasXattrs, &hasTTL, &hasPending, &hasDraft)
	number(c, &e.Mode, 0)
	number(c, &e.UID, 0)
	number(c, &e.GID, e.UID)
	number(c, &e.Ctime, 0)
	number(c, &e.Atime, e.Ctime)
	number(c, &e.Mtime, e.Ctime)
	number(c, &e.Written, e.Ctime)
	number(c, &e.Level, 0)
	c.version(&e.Version, e)
	number(c, &e.Origin, e.Version.ID)
	number(c, &e.Follows, 0)
	c.text(&e.Target)
	number(c, &e.Children, 0)
	number(c, &e.Subdirs, 0)
	if hasXattrs {
		c.xattrs(&e.Xattrs)
	}
	if hasTTL {
		ttl := allocated(&e.TTL)
		c.text(&ttl.Text)
		number(c, &ttl.Span, 0)
	}
	if hasPending {
		p := allocated(&e.Pending)
		c.flags(&p.SameBytes, &p.Synced)
		c.version(&p.Version, e)
		number(c, &p.Mtime, e.Ctime)
		number(c, &p.Needs, 0)
	}
	if hasDraft {
		c.text((*string)(&e.SyncedDraft))
	}
}

func (c *coder) version(v *block.Version, of *Entry) {
	number(c, &v.ID, block.VersionID(of.Ino))
	number(c, &v.Level, of.Level)
	number(c, &v.Size, 0)
	number(c, &v.Unpacked, 0)
	c.bytes((*[]byte)(&v.Sums))
}

// allocated returns what a field points to, making that first if it is nil.
func allocated[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}
