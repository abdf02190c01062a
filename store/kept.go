package store

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// KeptDraft is a draft that has ended, or whose node has stopped, without its having
// been published. It stays until it is deleted or set aside.
type KeptDraft struct {
	Provenance
	Synced bool
	// MayBeTorn marks a draft that was not synced before its machine restarted. It
	// can lack any of its bytes, even those that it copied from its base.
	MayBeTorn bool
	at        place
	isPrefix  bool // see Writer
	prefix    int64
}

// size is how much of its file is the draft's.
func (k KeptDraft) size(file *unix.Stat_t) int64 {
	if k.isPrefix {
		return min(k.prefix, file.Size)
	}
	return file.Size
}

// KeptDrafts lists those on the disks in service.
func (s *Store) KeptDrafts() (all []KeptDraft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, disk := range s.inService() {
		all = append(all, disk.kept...)
	}
	return all
}

// MayHaveKeptDraft reports whether a file has a kept draft, or could have one on a disk
// that is out of service.
func (s *Store) MayHaveKeptDraft(file block.Ino) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.disks, func(d *disk) bool {
		return d.vol == nil || slices.ContainsFunc(d.vol.kept, func(k KeptDraft) bool { return k.File == file })
	})
}

// KeptState is a kept draft's file at one moment.
type KeptState struct {
	Size int64
	// InUse is set while a program can still write it. The kernel goes on serving
	// a file that it was given, even after the node that gave it has gone.
	InUse bool
}

// State fails with block.ErrNotFound if someone has deleted the file.
func (k KeptDraft) State() (KeptState, error) {
	file, err := k.at.open(unix.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return KeptState{}, block.ErrNotFound
	} else if err != nil {
		return KeptState{}, err
	}
	defer file.Close()
	inUse := leaseRefused(file, unix.F_RDLCK) // first, so that if it is not, the size is final
	st, err := stat(file)
	return KeptState{k.size(&st), inUse}, err
}

// StartsWith reports whether the draft begins with all the bytes of a version.
// It cannot tell that of a compressed one.
func (k KeptDraft) StartsWith(v block.Version) (bool, error) {
	file, err := k.at.open(unix.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if st, err := stat(file); err != nil || k.size(&st) < v.Size || v.Size < k.Missing || v.Unpacked != 0 {
		return false, err
	}
	sums, err := sumFile(file, v.Size, leadingSums(v.Sums, block.Chunks(k.Missing)))
	return err == nil && slices.Equal(sums, v.Sums), err
}

// ResumeKept starts a draft on the file of a kept one, which takes no space. Nobody
// may be able to write that file: see KeptState.
func (s *Store) ResumeKept(k KeptDraft, spec Spec) (*Writer, error) {
	d := s.newDraft(spec)
	s.mu.Lock()
	d.blob = &blob{vol: k.at.vol, role: spec.Role, rdd: spec.RDD, pinned: spec.Pinned, users: 1}
	d.name()
	s.mu.Unlock()
	err := k.at.linkTo(d.at)
	if err == nil {
		d.file, err = d.at.open(unix.O_RDONLY)
	}
	if err != nil {
		s.mu.Lock()
		defer s.unlock()
		s.throwAway(d.at)
		s.release(d.blob)
		return nil, err
	}
	if k.isPrefix {
		d.setPrefix(k.prefix)
	}
	return d, nil
}

// CopyKept starts a draft with a copy of the bytes that a kept one has now.
func (s *Store) CopyKept(k KeptDraft, spec Spec) (*Writer, error) {
	file, err := k.at.open(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	st, err := stat(file)
	if err != nil {
		return nil, err
	}
	return s.copyFirst(file, k.size(&st), spec)
}

// RebaseKept records that a version has been made from a kept draft, which is now
// to replace that.
func (s *Store) RebaseKept(k KeptDraft, base block.VersionID) (KeptDraft, error) {
	rebased := k
	rebased.Base = base
	rebased.at.name = addSize(rebased.name(k.Synced), k.prefix, k.isPrefix)
	if err := k.at.renameTo(rebased.at); err != nil {
		return k, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k.forget()
	k.at.vol.kept = append(k.at.vol.kept, rebased)
	return rebased, nil
}

// SetKeptAside moves a kept draft to conflicts, and returns its path.
func (s *Store) SetKeptAside(k KeptDraft) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	aside, err := s.moveAside(k.at, conflictsDir)
	if err == nil {
		k.forget()
	}
	return aside.path(), err
}

// DeleteKept removes a kept draft.
func (s *Store) DeleteKept(k KeptDraft) error {
	err := k.at.remove()
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		k.forget()
	}
	return err
}

// forget needs Store.mu.
func (k KeptDraft) forget() {
	k.at.vol.kept = slices.DeleteFunc(k.at.vol.kept, func(other KeptDraft) bool { return other == k })
}
