package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// maxSpares is enough log for the removals that would free a full disk.
	maxSpares = 4
	// A spare is made only if the filesystem has this many bytes and inodes free.
	minFreeForSpare, minInodesForSpare = 4 * segmentSize, 64
	// oldReserveName is a file in which earlier releases kept that space.
	oldReserveName = "reserve"
)

// spares are empty segments, made while there is room. Renaming one takes no inode
// and hardly any space, so the log can grow on a full filesystem, and no other
// writer can get at the space first. The log works without them, so a failure to
// make one is ignored.
type spares struct {
	dir string
	// exhausted is set while there is neither a spare nor room for another segment.
	exhausted atomic.Bool

	mu       sync.Mutex
	complete bool // none is missing
}

func (s *spares) path(i int) string { return filepath.Join(s.dir, fmt.Sprintf("spare-%d", i)) }

// isWhole is false for a spare that is missing, or that a crash has cut short.
func (s *spares) isWhole(i int) bool {
	info, err := os.Stat(s.path(i))
	return err == nil && info.Size() == segmentFileSize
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
		if s.isWhole(i) || s.hasRoom(minFreeForSpare, minInodesForSpare) && s.create(i) == nil {
			whole++
		}
	}
	s.complete = whole == maxSpares
	s.exhausted.Store(whole == 0 && !s.hasRoom(segmentFileSize, 1))
}

func (s *spares) hasRoom(bytes int64, inodes uint64) bool {
	var disk unix.Statfs_t
	if unix.Statfs(s.dir, &disk) != nil {
		return true // the next write will tell
	}
	return int64(disk.Bavail)*disk.Bsize >= bytes && (disk.Files == 0 || disk.Ffree >= inodes) // btrfs counts no inodes
}

func (s *spares) create(i int) error {
	file, err := os.OpenFile(s.path(i), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), 0, 0, segmentFileSize); err != nil {
		return errors.Join(err, os.Remove(s.path(i)))
	}
	return nil
}

// take returns the path of a spare, for the caller to rename or remove, or "".
func (s *spares) take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.complete = false
	for i := range maxSpares {
		if s.isWhole(i) {
			return s.path(i)
		}
	}
	return ""
}

// useAs makes a spare the segment at a path, and reports whether there was one.
func (s *spares) useAs(path string) (bool, error) {
	spare := s.take()
	if spare == "" {
		return false, nil
	}
	if err := os.Rename(spare, path); err != nil {
		return true, err
	}
	return true, syncDirs(filepath.Dir(path), s.dir)
}

// releaseFor gives a spare's blocks and inode back if an error is for lack of those,
// and reports whether it has.
func (s *spares) releaseFor(err error) bool {
	if err == nil || block.KindOf(err) != block.ErrNoSpace {
		return false
	}
	spare := s.take()
	return spare != "" && os.Remove(spare) == nil
}

// preallocate sets aside the first bytes of a file, if it can, and leaves its size.
func preallocate(path string, size int64) {
	if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
		file.Close()
	}
}
