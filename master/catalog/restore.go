package catalog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"maps"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// Restore replaces the catalog with an encoded snapshot.
func (c *Catalog) Restore(r io.Reader) error {
	in := bufio.NewReaderSize(r, snapshotBuffer)
	format, err := in.ReadByte()
	if err != nil {
		return err
	}
	if format < oldestSnapshotFormat || format > snapshotFormat {
		return block.ErrRefused.Errorf("the catalog's snapshot has format %d, and this blockfs reads formats %d to %d", format, oldestSnapshotFormat, snapshotFormat)
	}
	restored := newState()
	h, err := restored.readRecords(in)
	if err != nil {
		return err
	}
	if err := (&Snapshot{h, restored.names, len(restored.inodes)}).Check(); err != nil {
		return err
	}
	restored.restoreHeader(h)
	for _, f := range h.Fallbacks {
		if err := restored.restoreFallback(f); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = restored
	return nil
}

func (s *state) restoreHeader(h header) {
	s.cluster, s.runs = h.Cluster, h.Runs
	s.changes, s.generation, s.recoveredAt, s.starts = h.Changes, h.Generation, h.RecoveredAt, h.Starts
	s.absences = h.Absences
	maps.Copy(s.nodes, h.Nodes)
	for _, ino := range h.Followed {
		s.followed[ino] = true
	}
	for _, op := range h.Recent {
		s.done.add(op)
	}
}

func (s *state) restoreEntry(r record, e *Entry) {
	s.add(r, e)
	for _, id := range e.versionIDs() {
		s.versions[id] = e.Ino
	}
}

func (s *state) readRecords(in *bufio.Reader) (h header, err error) {
	var frame bytes.Buffer
	if err := readFrame(in, &frame); err != nil {
		return h, err
	}
	if h, err = codec.Unmarshal[header](frame.Bytes()); err != nil {
		return h, err
	}
	var e Entry
	for i := range h.Entries {
		if err := readFrame(in, &frame); err != nil {
			return h, err
		}
		r := record(frame.Bytes())
		if !r.unpackTo(&e) {
			return h, block.ErrCorrupt.Errorf("the catalog's entry number %d is damaged", i)
		}
		s.restoreEntry(r, &e)
	}
	_, err = io.Copy(io.Discard, in) // a stream may have its checksum at the end
	return h, err
}

// readFrame reads a length and that many bytes. It grows the frame only as bytes
// arrive, since the length may be damaged.
func readFrame(in *bufio.Reader, frame *bytes.Buffer) error {
	frame.Reset()
	left, err := binary.ReadUvarint(in)
	for err == nil && left > 0 {
		var part []byte
		part, err = in.Peek(int(min(left, snapshotBuffer)))
		frame.Write(part)
		left -= uint64(len(part))
		_, _ = in.Discard(len(part)) // they are buffered
	}
	return err
}
