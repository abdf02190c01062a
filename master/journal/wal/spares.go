package wal

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	sparePrefix = "spare-"
	// maxSpares is enough log for the removals that would free a full disk.
	maxSpares = 4
	// A spare is made only if the filesystem has room for this many segments, and this many
	// inodes free.
	minFreeSegments, minFreeInodes = 4, 64
)

// spares are files of a segment's size, made while there is room. Renaming one takes no inode
// and hardly any space, so the log can grow on a full filesystem, and no other writer can get
// at the space first. The log works without them, so a failure to make one is ignored.
type spares struct {
	dir Dir
	// exhausted is set while there is neither a spare nor room for another segment.
	exhausted atomic.Bool

	mu       sync.Mutex
	complete bool // none is missing
}

func spareName(i int) string { return sparePrefix + strconv.Itoa(i) }

func isSpare(name string) bool { return strings.HasPrefix(name, sparePrefix) }

// isWhole is false for a spare that is missing, or that a crash has cut short.
func (s *spares) isWhole(name string) (whole bool) {
	err := withFile(s.dir, name, func(file *io.SectionReader) error {
		whole = file.Size() == s.dir.SegmentSize()
		return nil
	})
	return err == nil && whole
}

// refill makes the spares that are missing, as far as there is room.
func (s *spares) refill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.complete {
		return
	}
	whole := 0
	for i := range maxSpares {
		if name := spareName(i); s.isWhole(name) || s.hasRoom(minFreeSegments, minFreeInodes) && s.create(name) == nil {
			whole++
		}
	}
	s.complete = whole == maxSpares
	s.exhausted.Store(whole == 0 && !s.hasRoom(1, 1))
}

func (s *spares) hasRoom(segments int64, inodes uint64) bool {
	freeBytes, freeInodes, err := s.dir.Free()
	if err != nil {
		return true // the next write will tell
	}
	return freeBytes >= segments*s.dir.SegmentSize() && freeInodes >= inodes
}

func (s *spares) create(name string) error {
	file, err := s.dir.Open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Allocate(s.dir.SegmentSize()); err != nil {
		return errors.Join(err, s.dir.Remove(name))
	}
	return nil
}

// use has a function rename or remove a spare, if there is one.
func (s *spares) use(consume func(name string) error) (found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.complete = false
	for i := range maxSpares {
		if name := spareName(i); s.isWhole(name) {
			return true, consume(name)
		}
	}
	return false, nil
}

// releaseFor gives a spare's blocks and inode back if an error is for lack of those, and
// reports whether it has.
func (s *spares) releaseFor(err error) bool {
	if !isFull(err) {
		return false
	}
	found, err := s.use(s.dir.Remove)
	return found && err == nil
}
