package catalog

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

const (
	// snapshotFormat is a snapshot's first byte. Frames follow, each a uvarint length
	// and that many bytes. The first is the header, in msgpack, and each of the rest is
	// a packedEntry.
	snapshotFormat = 3

	snapshotBuffer = 64 << 10
)

// Snapshot is the catalog at one moment. It never changes, and needs no lock.
type Snapshot struct {
	header  header
	dirents direntTable
	indexed int // how many names the index had by inode number, which Check compares with the dirents
}

// header is all of a snapshot but its entries. It leaves out the indexes that Restore
// can build from those.
type header struct {
	Entries    int
	History    history
	Nodes      map[block.NodeID]string
	Absences   map[block.NodeID]uint64 `msgpack:",omitempty"`
	Applied    []uint64                `msgpack:",omitempty"` // see appliedIDs
	TakenFiles []block.Ino             `msgpack:",omitempty"` // see pairTable
	Fallbacks  []storedFallback        `msgpack:",omitempty"`
}

// RefuseUnknownFields implements codec.Strict.
func (*header) RefuseUnknownFields() {}

// storedFallback is a Fallback with its inodes packed.
type storedFallback struct {
	File    block.Ino
	Inode   []byte
	Next    []byte         `msgpack:",omitempty"`
	Holders []block.NodeID `msgpack:",omitempty"`
}

func storeFallbacks(fallbacks []Fallback) (all []storedFallback) {
	for _, f := range fallbacks {
		stored := storedFallback{File: f.File, Inode: packInode(f.Entry, f.File), Holders: f.Holders}
		if f.Next != nil {
			stored.Next = packInode(f.Next, f.File)
		}
		all = append(all, stored)
	}
	return all
}

// Snapshot captures the catalog, without copying its entries.
func (c *Catalog) Snapshot() *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := header{
		Entries:    c.tree.dirents.len(),
		History:    c.history,
		Nodes:      maps.Clone(c.nodes.names.rows),
		Absences:   maps.Clone(c.nodes.absences.rows),
		Applied:    c.applied.all(),
		TakenFiles: c.pairs.allTaken(),
		Fallbacks:  storeFallbacks(c.versions.allFallbacks()),
	}
	h.History.Starts = slices.Clone(h.History.Starts)
	return &Snapshot{h, c.tree.dirents.clone(), c.tree.indexed()}
}

// Len is the number of entries, the root among them.
func (s *Snapshot) Len() int { return s.header.Entries }

// Entries yields every inode once, under the name that it is packed with, in order of
// directory and then of name.
func (s *Snapshot) Entries() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for packed := range s.dirents.all() {
			if e := packed.unpack(); e != nil && !yield(e) {
				return
			}
		}
	}
}

// Encode writes the snapshot, for Catalog.Restore to read.
func (s *Snapshot) Encode(w io.Writer) error {
	head, err := codec.Marshal(s.header)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, snapshotBuffer) // it keeps its first error, and returns that from every later call
	_ = out.WriteByte(snapshotFormat)
	_ = writeFrame(out, string(head))
	for packed := range s.dirents.all() {
		if err := writeFrame(out, string(packed)); err != nil {
			return err
		}
	}
	return out.Flush()
}

func writeFrame(out *bufio.Writer, frame string) error {
	_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(frame))))
	_, err := out.WriteString(frame)
	return err
}
