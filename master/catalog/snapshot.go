package catalog

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

const (
	// Format is the version of the encoding of operations. Format 2 only adds
	// operations and optional fields to format 1, so one decoder reads both.
	Format, oldestFormat = 2, 1
	// snapshotFormat is a snapshot's first byte. The header follows, in msgpack,
	// and then each record, all with their lengths before them. Format 3 only
	// adds header.Fallbacks and Entry.SyncedDraft to format 2.
	snapshotFormat, oldestSnapshotFormat = 3, 2

	snapshotBuffer = 64 << 10
)

// CheckFormat refuses operations of a format that this program cannot read.
func CheckFormat(format int) error {
	if format < oldestFormat || format > Format {
		return block.ErrRefused.Errorf("the catalog has format %d, and this blockfs reads formats %d to %d", format, oldestFormat, Format)
	}
	return nil
}

// Snapshot is the catalog at one moment.
type Snapshot struct {
	header header
	names  *btree.BTreeG[record]
	inodes int // how many were indexed
}

// header is all of a snapshot but its entries.
type header struct {
	Cluster  block.ClusterID
	Nodes    map[block.NodeID]string
	Runs     uint64
	Recent   []uint64
	Followed []block.Ino `msgpack:",omitempty"`
	Entries  int

	Changes     uint64     `msgpack:",omitempty"`
	Generation  int64      `msgpack:",omitempty"`
	RecoveredAt uint64     `msgpack:",omitempty"`
	Starts      []runStart `msgpack:",omitempty"`
	Fallbacks   []Fallback `msgpack:",omitempty"`

	Absences map[block.NodeID]uint64 `msgpack:",omitempty"`
}

// Snapshot captures the catalog, without copying its entries.
func (c *Catalog) Snapshot() *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Snapshot{header{
		Cluster: c.cluster, Nodes: maps.Clone(c.nodes), Runs: c.runs, Recent: c.done.all(),
		Followed: slices.Sorted(maps.Keys(c.followed)), Entries: c.names.Len(),
		Changes: c.changes, Generation: c.generation, RecoveredAt: c.recoveredAt, Starts: slices.Clone(c.starts),
		Fallbacks: c.fallbacks.all(),
		Absences:  maps.Clone(c.absences),
	}, c.names.Clone(), len(c.inodes)}
}

// Len is the number of entries.
func (s *Snapshot) Len() int { return s.header.Entries }

// Entries yields every entry.
func (s *Snapshot) Entries() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		s.names.Ascend(func(r record) bool { return yield(r.unpack()) })
	}
}

// Encode writes the snapshot.
func (s *Snapshot) Encode(w io.Writer) error {
	head, err := codec.Marshal(s.header)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, snapshotBuffer) // keeps its first error for Flush
	writeFrame := func(frame record) bool {
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(frame))))
		_, err := out.WriteString(string(frame))
		return err == nil
	}
	_ = out.WriteByte(snapshotFormat)
	writeFrame(record(head))
	s.names.Ascend(writeFrame)
	return out.Flush()
}
