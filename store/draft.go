package store

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// Spec describes the copy that a draft is to become.
type Spec struct {
	// Version places the file. A draft written on this node also takes its name
	// at once, to spare a rename: the catalog does not know the id yet, so a
	// crash leaves only garbage.
	Version  block.VersionID
	Level    block.Level
	RDD      block.RDD
	Role     block.Role
	Replaces block.VersionID // the first replica to evict for this one
	Pinned   bool
	Gentle   bool  // a replica that may displace only cached copies
	Incoming bool  // its bytes come from a peer
	Size     int64 // if known
}

// Writer is a copy that is being written. Seal makes it a version's copy; Close
// deletes it unless it is sealed.
type Writer struct {
	store *Store
	spec  Spec

	mu       sync.RWMutex
	fileMu   sync.RWMutex // also held to change file or prefix, so that Stat need not wait for a write or sync
	blob     *blob
	at       place
	temp     uint32
	file     *os.File // read-only if the kernel may write the draft: see OpenForWriting
	out      *os.File // opened by the first change made here
	known    knownSums
	shared   int64 // leading bytes that belong to an earlier version too
	isPrefix bool  // of a file that it must not change: see shrink.go
	prefix   int64 // its size, if so
	sealed   block.VersionID
	kept     *place // see LinkForRecovery
	outlives bool   // its bytes are wanted after Close, even if it is not sealed
	lent     bool
	loan     *loan
	ownsLane bool
	mapping  mapping

	staged int64 // guarded by Store.mu
}

// Create starts an empty draft.
func (s *Store) Create(spec Spec) (*Writer, error) {
	d := s.newDraft(spec)
	var lane *volume
	if spec.Role == block.Replica && !spec.Level.Disk() && !spec.Incoming {
		lane = s.lanes.take()
	}
	if err := d.start(spec.Size, lane, nil); err != nil {
		if lane != nil {
			s.lanes.giveBack(lane)
		}
		if d = s.newDraft(spec); block.KindOf(err) == block.ErrNoSpace && d.startAsEmptyPrefix() {
			return d, nil
		}
		return nil, err
	}
	d.ownsLane = lane != nil
	return d, nil
}

func (s *Store) newDraft(spec Spec) *Writer {
	return &Writer{store: s, spec: spec, known: knownSums{}}
}

// start gives the draft a new blob and an empty file, with room for size bytes.
// In memory that is in the lane, if there is one. It passes over the disks to avoid,
// and any that fails.
func (d *Writer) start(size int64, lane *volume, avoid []*volume) (failure error) {
	for {
		if err := d.place(size, lane, avoid); err != nil {
			return cmp.Or(failure, err)
		}
		if failure = d.createFile(); failure == nil || d.at.vol.tier != block.Disk {
			return failure
		}
		avoid = append(avoid, d.at.vol)
	}
}

func (d *Writer) place(size int64, lane *volume, avoid []*volume) error {
	s := d.store
	if d.spec.Level.Disk() {
		s.measureShortDisks()
	}
	s.mu.Lock()
	defer s.unlock()
	vol, err := s.pickVolume(d.spec, pages(size), avoid)
	if err != nil {
		return err
	}
	if vol.tier == block.Disk {
		s.takeInode(vol)
	}
	d.blob = &blob{vol: cmp.Or(lane, vol), role: d.spec.Role, rdd: d.spec.RDD, pinned: d.spec.Pinned, users: 1, ownPages: true}
	if d.spec.Role == block.Cached {
		s.recharge(d.blob, pages(size))
	}
	d.name()
	return nil
}

func (d *Writer) createFile() (err error) {
	if d.spec.Incoming {
		d.file, err = d.at.create(unix.O_RDWR)
		d.out = d.file
	} else {
		d.file, err = d.at.create(unix.O_RDONLY)
	}
	if err != nil {
		d.store.mu.Lock()
		d.store.release(d.blob)
		d.store.unlock()
	}
	return err
}

// name chooses the draft's file name. It needs Store.mu.
func (d *Writer) name() {
	if d.spec.Incoming || d.at.name != "" {
		d.temp = d.store.newTemp()
	}
	d.at = place{d.blob.vol, fileName(d.spec.Version, d.temp)}
}

// File returns the draft's file, for reading. It is replaced, and the old one
// closed, when an extension changes bytes of its base, or a draft whose size
// was not given outgrows its disk.
func (d *Writer) File() *os.File {
	d.fileMu.RLock()
	defer d.fileMu.RUnlock()
	return d.file
}

// ReadAt reads the draft as it is now.
func (d *Writer) ReadAt(p []byte, offset int64) (int, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.isPrefix {
		return io.NewSectionReader(d.file, 0, d.prefix).ReadAt(p, offset)
	}
	return d.file.ReadAt(p, offset)
}

// Stat returns the draft's size, and when it was last written in Unix nanoseconds.
func (d *Writer) Stat() (size, modified int64, err error) {
	d.fileMu.RLock()
	defer d.fileMu.RUnlock()
	st, err := d.stat()
	return st.Size, st.Mtim.Nano(), err
}

// NextData returns the first offset, from this one up to size, that is not in a hole.
func (d *Writer) NextData(offset, size int64) int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return nextData(d.file, offset, size)
}

// SetLevel changes the draft's level, if its file is in the right tier for that.
func (d *Writer) SetLevel(level block.Level) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.suits(d.blob, level) {
		return false
	}
	d.spec.Level = level
	return true
}

// Close ends the draft. If it is sealed, its copy stays.
func (d *Writer) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kept != nil {
		d.store.warnIf(d.kept.remove())
	}
	d.mapping.close()
	d.abandonFile()
}

// abandonFile gives up the draft's hold on its blob and file.
func (d *Writer) abandonFile() {
	d.releaseFile()
	d.fileMu.Lock()
	defer d.fileMu.Unlock()
	d.file.Close()
}

// releaseFile is abandonFile, but leaves d.file open.
func (d *Writer) releaseFile() {
	s := d.store
	d.endLoan()
	if d.shared > 0 && d.sealed == 0 && !d.outlives {
		s.warnIf(d.undoExtension())
	}
	if d.shared > 0 {
		d.endExtension()
	}
	s.mu.Lock()
	if c, ok := s.copies[d.sealed]; ok && c.blob == d.blob {
		c.drafted = false
		s.copies[d.sealed] = c
	} else if d.sealed == 0 {
		s.throwAway(d.at)
	}
	for i, c := range s.shelf[d.sealed] {
		s.shelf[d.sealed][i].drafted = c.drafted && c.blob != d.blob
	}
	delete(s.prefixes, d.file)
	d.stage(0)
	s.release(d.blob)
	s.unlock()
	d.closeOut()
	if d.ownsLane {
		s.lanes.giveBack(d.blob.vol)
		d.ownsLane = false
	}
}

func (d *Writer) closeOut() {
	if d.out != nil && d.out != d.file {
		d.out.Close()
	}
	d.out = nil
}

func (s *Store) warnIf(err error) {
	if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, errClosed) {
		s.log.Warn("cannot clean up a draft", "error", err)
	}
}
