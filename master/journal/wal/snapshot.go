package wal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"

	"github.com/zeebo/xxh3"
)

// The snapshot's file is a header, the caller's bytes, and their XXH3-64, big-endian.
const snapshotName = "snapshot"

// Snapshot describes a snapshot.
type Snapshot struct {
	Position        // of the last entry that it covers
	Members  []byte // the group's members at that entry, as the caller encodes them
	Size     int64  // of its file; set by the log
}

type snapshotHeader struct {
	Index, Term uint64
	Members     []byte
}

// Staged is a snapshot that is on disk, but not yet the log's. Pass it to Compact or Install,
// or Discard it.
type Staged struct {
	Snapshot
	dir  Dir
	name string
}

// Stage writes a snapshot to a file of its own, and syncs that. A failure leaves nothing
// behind, and does not harm the log.
func Stage(dir Dir, snapshot Snapshot, encode func(io.Writer) error) (*Staged, error) {
	s := &Staged{Snapshot: snapshot, dir: dir, name: unfinishedPrefix + snapshotName + "-" + rand.Text()}
	file, err := dir.Open(s.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := s.write(file, encode); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

func (s *Staged) write(file File, encode func(io.Writer) error) error {
	header, err := encodeHeader(snapshotHeader{s.Index, s.Term, s.Members})
	if err != nil {
		return err
	}
	out, sum := io.NewOffsetWriter(file, 0), xxh3.New()
	if _, err := out.Write(header); err != nil {
		return err
	}
	if err := encode(io.MultiWriter(out, sum)); err != nil {
		return err
	}
	if _, err := out.Write(sum.Sum(nil)); err != nil {
		return err
	}
	s.Size, _ = out.Seek(0, io.SeekCurrent) // which cannot fail
	return file.Sync()
}

// Discard removes the file. If that fails, the next Open does.
func (s *Staged) Discard() { _ = s.dir.Remove(s.name) }

// publish durably replaces the directory's snapshot.
func (s *Staged) publish() error {
	if err := s.dir.Rename(s.name, snapshotName); err != nil {
		s.Discard()
		return err
	}
	return s.dir.Sync()
}

func describeSnapshot(dir Dir) (snapshot Snapshot, err error) {
	err = withFile(dir, snapshotName, func(file *io.SectionReader) error {
		header, _, err := readHeader[snapshotHeader](file, snapshotName)
		snapshot = Snapshot{Position{header.Index, header.Term}, header.Members, file.Size()}
		return err
	})
	return snapshot, err
}

// ReadSnapshot checks the directory's snapshot against its checksum, and then has a function
// read it.
func ReadSnapshot(dir Dir, decode func(io.Reader) error) error {
	return withFile(dir, snapshotName, func(file *io.SectionReader) error {
		_, start, err := readHeader[snapshotHeader](file, snapshotName)
		if err != nil {
			return err
		}
		size := file.Size() - start - checksumSize
		if size < 0 {
			return errDamaged(snapshotName, "it is too short")
		}
		sum, stored := xxh3.New(), make([]byte, checksumSize)
		_, summing := io.Copy(sum, io.NewSectionReader(file, start, size))
		_, reading := io.ReadFull(io.NewSectionReader(file, start+size, checksumSize), stored)
		if err := errors.Join(summing, reading); err != nil {
			return err
		}
		if !bytes.Equal(sum.Sum(nil), stored) {
			return errDamaged(snapshotName, "it fails its checksum")
		}
		return decode(io.NewSectionReader(file, start, size))
	})
}
