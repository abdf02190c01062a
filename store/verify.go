package store

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/checksum"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// verifier finds bad copies, and has the index unlist them. The index remembers what has
// been checked, and says when another check is due.
type verifier struct {
	index   *index.Index
	deleter *deleter
	log     *slog.Logger
	running singleflight.Group // by path, so that readers who come together share one check
}

// open opens the file of a copy, and sets the copy's stamp. It rejects a copy whose file
// is missing, too short or unreadable.
func (v *verifier) open(c *index.Copy) (*os.File, error) {
	var st unix.Stat_t
	file, err := pathOf(*c).Open(unix.O_RDONLY)
	if err == nil {
		if st, err = volume.Fstat(file); err == nil && st.Size >= c.Size {
			c.Stamp = infoOf(&st).Stamp
			return file, nil
		}
		file.Close()
	}
	switch {
	case err == nil:
		return nil, v.reject(*c, checksum.ErrShort)
	case os.IsNotExist(err), volume.IsDiskFault(err):
		return nil, v.reject(*c, err)
	}
	return nil, err
}

func (v *verifier) verifyIfDue(c index.Copy, file *os.File, version block.Version) error {
	due, wholeInCache := v.index.CheckDue(c)
	if due == index.NoCheck || due == index.CheckIfUncached && volume.IsCached(file, c.Size, wholeInCache) {
		return nil
	}
	return v.verify(c, file, version)
}

func (v *verifier) verify(c index.Copy, file *os.File, version block.Version) error {
	_, err, _ := v.running.Do(pathOf(c).String(), func() (any, error) {
		if err := checksum.Verify(file, version, checksum.Known{}); err != nil {
			return nil, v.reject(c, err)
		}
		v.index.Verified(c, version.Size)
		return nil, nil
	})
	return err
}

// Scrub checks a copy against its checksums, reading the medium and not the page cache
// where the filesystem allows. It calls pace before each chunk, and gives up with pace's
// error. It is not a use of the copy, and does not keep it from being evicted. A copy that
// fails is unlisted, and the error is block.ErrCorrupt.
func (s *Store) Scrub(v block.Version, pace func(bytes int) error) error {
	switch c, presence := s.index.Peek(v.ID, v.Size); presence {
	case index.Absent:
		return block.ErrNotFound
	case index.DraftOpen:
		return nil // its checksums have just been computed
	default:
		return s.verifier.scrub(c, v, pace)
	}
}

func (v *verifier) scrub(c index.Copy, version block.Version, pace func(bytes int) error) error {
	file, err := v.open(&c)
	if err != nil {
		return err
	}
	defer file.Close()
	medium, err := checksum.NewDirect(file, version)
	if err != nil {
		return err
	}
	defer medium.Close()
	for chunk := range block.Chunks(version.Size) {
		if medium.IsRightHole(chunk) {
			continue
		}
		_, length := block.ChunkSpan(version.Size, chunk)
		if err := pace(length); err != nil {
			return err
		}
		if v.index.State(version.ID).Tiers == 0 {
			return block.ErrNotFound
		}
		if err := medium.Verify(chunk); err != nil {
			return v.reject(c, err)
		}
	}
	v.index.Scrubbed(c)
	return nil
}

// reject unlists a bad copy, and returns the error for its reader.
func (v *verifier) reject(c index.Copy, cause error) error {
	damage := damageOf(cause)
	wasListed, deletions := v.index.Reject(c, damage)
	if !wasListed {
		return block.ErrNotFound // it has been dropped meanwhile
	}
	path := pathOf(c)
	if damage != index.WrongBytes {
		_ = path.Volume.NoteFailure(cause)
	}
	v.deleter.Run(deletions)
	v.log.Error("bad copy", "path", path.String(), "cause", cause)
	return block.ErrCorrupt.Errorf("bad copy of version %s: %v", c.Version, cause)
}

func damageOf(cause error) index.Damage {
	switch {
	case errors.Is(cause, checksum.ErrMismatch), errors.Is(cause, checksum.ErrShort), errors.Is(cause, io.EOF):
		return index.WrongBytes
	case errors.Is(cause, os.ErrNotExist):
		return index.Missing
	}
	return index.Unreadable
}
