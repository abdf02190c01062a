package catalog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// Restore replaces the catalog with an encoded snapshot, of this format or the released
// one. If it fails, the catalog is as it was.
func (c *Catalog) Restore(r io.Reader) error {
	restored, err := readSnapshot(&frameReader{in: bufio.NewReaderSize(r, snapshotBuffer)})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = *restored
	return nil
}

func readSnapshot(frames *frameReader) (*state, error) {
	h, err := readHeader(frames)
	if err != nil {
		return nil, err
	}
	s := new(newState())
	if err := s.restoreEntries(frames, h.Entries); err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, frames.in); err != nil { // the stream may check a checksum at its end
		return nil, err
	}
	if err := (&Snapshot{h, s.tree.dirents, s.tree.indexed()}).Check(); err != nil {
		return nil, err
	}
	return s, s.restoreHeader(h)
}

func readHeader(frames *frameReader) (header, error) {
	format, err := frames.in.ReadByte()
	if err != nil {
		return header{}, err
	}
	if format != snapshotFormat && format != releasedSnapshotFormat {
		return header{}, block.ErrRefused.Errorf("the catalog's snapshot has format %d, and this blockfs reads formats %d to %d", format, releasedSnapshotFormat, snapshotFormat)
	}
	frame, err := frames.next()
	if err != nil {
		return header{}, err
	}
	if format == releasedSnapshotFormat {
		return decodeReleasedHeader(frame)
	}
	return codec.Unmarshal[header](frame)
}

func (s *state) restoreEntries(frames *frameReader, count int) error {
	var e Entry
	for i := range count {
		frame, err := frames.next()
		if err != nil {
			return err
		}
		packed := packedEntry(frame)
		switch err := packed.unpackTo(&e); {
		case errors.Is(err, errNoInode):
			s.tree.addFurther(packDirent(e.Dirent))
			continue
		case errors.Is(err, errTooNew):
			return block.ErrRefused.Errorf("the catalog's entry number %d cannot be read: %v", i, err)
		case err != nil:
			return block.ErrCorrupt.Errorf("the catalog's entry number %d is damaged", i)
		}
		s.tree.insert(packed, &e)
		for _, id := range e.versionIDs() {
			s.versions.add(id, e.Ino)
		}
	}
	return nil
}

// restoreHeader needs the entries to have been restored.
func (s *state) restoreHeader(h header) error {
	s.history = h.History
	for node, name := range h.Nodes {
		s.nodes.names.set(node, name)
	}
	for node, changes := range h.Absences {
		s.nodes.absences.set(node, changes)
	}
	for _, id := range h.Applied {
		s.applied.add(id)
	}
	for _, file := range h.TakenFiles {
		s.pairs.take(file)
	}
	for _, stored := range h.Fallbacks {
		f, ok := stored.unpack()
		if file := s.tree.byIno(stored.File); !ok || file == nil || !file.IsFile() {
			return block.ErrCorrupt.Errorf("the catalog's fallback for file %d is damaged", stored.File)
		}
		s.versions.addFallback(f)
	}
	return nil
}

// unpack reports whether the stored inodes are ones that a fallback could have kept.
func (stored storedFallback) unpack() (f Fallback, ok bool) {
	unpack := func(packed []byte) (*Inode, bool) {
		in, err := unpackInode(packed, stored.File)
		return in, err == nil && in.IsFile() && in.OnDisk() && in.Pending == nil && in.Children == 0 && in.validate() == nil
	}
	f = Fallback{File: stored.File, Holders: stored.Holders}
	if f.Entry, ok = unpack(stored.Inode); ok && stored.Next != nil {
		f.Next, ok = unpack(stored.Next)
	}
	return f, ok
}

// frameReader reads the frames of a snapshot.
type frameReader struct {
	in    *bufio.Reader
	frame bytes.Buffer
}

// next returns a frame, which is valid until the next call. It grows the frame only as
// bytes arrive, since the length may be damaged.
func (r *frameReader) next() ([]byte, error) {
	r.frame.Reset()
	left, err := binary.ReadUvarint(r.in)
	for err == nil && left > 0 {
		var part []byte
		part, err = r.in.Peek(int(min(left, snapshotBuffer)))
		r.frame.Write(part)
		left -= uint64(len(part))
		_, _ = r.in.Discard(len(part)) // it cannot fail, since they are buffered
	}
	return r.frame.Bytes(), err
}
