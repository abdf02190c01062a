package store

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// The files in these directories of a disk stay, and count against its budget,
// until someone deletes them.
const (
	lostDir      = "lost+found"
	conflictsDir = "conflicts"
)

var asideDirs = [...]string{lostDir, conflictsDir}

// asides is the measure of what has been set aside on a disk.
type asides struct {
	bytes   int64 // in all
	byDir   [len(asideDirs)]struct{ files, bytes int64 }
	changed [len(asideDirs)]unix.Timespec // the directories' times when it was taken
}

func (a *asides) add(dir string, file *unix.Stat_t) {
	count := &a.byDir[slices.Index(asideDirs[:], dir)]
	count.files++
	count.bytes += footprint(file)
	a.bytes += footprint(file)
}

// describeAsides has a line for each directory that has files. It needs Store.mu.
func (v *volume) describeAsides() (lines []string) {
	for i, count := range v.aside.byDir {
		if count.files > 0 {
			files := english.Plural(int(count.files), "file", "")
			lines = append(lines, fmt.Sprintf("has %s (%s) set aside in %s", files, bytesOf(count.bytes), place{v, asideDirs[i]}.path()))
		}
	}
	return lines
}

// SetAside is Drop, but moves replicas on disk to lost+found. One that cannot
// be moved stays listed.
func (s *Store) SetAside(ids ...block.VersionID) (err error) {
	for _, id := range ids {
		err = errors.Join(err, s.setAside(id))
	}
	return err
}

func (s *Store) setAside(id block.VersionID) error {
	s.mu.Lock()
	defer s.unlock()
	switch c, ok := s.copies[id]; {
	case !ok || c.drafted:
	case c.blob.role == block.Replica && c.blob.vol.tier == block.Disk:
		if _, err := s.moveAside(c.place(id), lostDir); err != nil {
			return err
		}
		if s.copies[id].blob == c.blob { // or else it was dropped or replaced meanwhile
			s.unlist(id)
		}
	default:
		s.discard(id)
	}
	return nil
}

// moveAside returns the file's new place. It needs s.mu, and releases that while
// it waits for the disk.
func (s *Store) moveAside(file place, dir string) (place, error) {
	v, to := file.vol, place{file.vol, path.Join(dir, path.Base(file.name))}
	var st unix.Stat_t
	err := s.renameUnlocked(file, func() error {
		st, _ = file.stat() // or else the next count finds it
		return file.renameTo(to)
	})
	if err == nil {
		v.aside.add(dir, &st)
		v.aside.changed = asides{}.changed // a count meanwhile may have had it too, so count again
	}
	return to, err
}

// recountAsides notices the files that someone has deleted.
func (s *Store) recountAsides(v *volume) {
	s.mu.Lock()
	before := v.aside
	s.mu.Unlock()
	if v.asideTimes() == before.changed {
		return
	}
	now := v.measureAsides()
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.aside == before { // or else a file has come meanwhile, and the next count has it
		v.aside = now
	}
}

func (v *volume) asideTimes() (times [len(asideDirs)]unix.Timespec) {
	for i, dir := range asideDirs {
		st, _ := place{v, dir}.stat() // most disks have neither
		times[i] = st.Mtim
	}
	return times
}

// measureAsides leaves out what it cannot read.
func (v *volume) measureAsides() asides {
	measure := asides{changed: v.asideTimes()}
	for _, dir := range asideDirs {
		files, _ := place{v, dir}.list()
		for _, file := range files {
			if st, err := file.stat(); err == nil {
				measure.add(dir, &st)
			}
		}
	}
	return measure
}
