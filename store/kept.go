package store

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/aside"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/kept"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// KeptDraft is a draft that has ended, or whose node has stopped, without its having been
// published. Its recovery link stays until DeleteKept or SetKeptAside.
type KeptDraft = kept.Draft

// KeptState is a kept draft's file at one moment.
type KeptState = kept.State

// KeptDrafts lists the kept drafts on the disks in service.
func (s *Store) KeptDrafts() (all []KeptDraft) {
	for _, disk := range s.disksInService() {
		all = append(all, disk.keptDrafts.All()...)
	}
	return all
}

// MayHaveKeptDraft reports whether a file has a kept draft, or could have one on a disk
// that is out of service.
func (s *Store) MayHaveKeptDraft(file block.Ino) bool {
	return slices.ContainsFunc(s.index.Disks(), func(disk index.DiskStatus) bool {
		return disk.Condition == index.OutOfService || attachmentOf(disk.Volume).keptDrafts.HasDraftOf(file)
	})
}

// ResumeKept starts a draft in the file of a kept one, which takes no more space. Nobody
// may be able to write that file: see KeptState.
func (s *Store) ResumeKept(k KeptDraft, spec Spec) (*Writer, error) {
	disk, err := s.diskOf(k)
	if err != nil {
		return nil, err
	}
	w := s.newWriter(spec)
	if err := w.linkFile(s.index.NewDraftOn(disk.record, spec.forIndex(), w.needsTempName()), k.Path()); err != nil {
		return nil, err
	}
	if extent := k.Extent(); extent.IsPrefix {
		w.becomePrefix(extent.Size)
	}
	return w, nil
}

// CopyKept starts a draft with a copy of the bytes that a kept one has now.
func (s *Store) CopyKept(k KeptDraft, spec Spec) (*Writer, error) {
	file, err := k.Path().Open(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := k.Size(file)
	if err != nil {
		return nil, err
	}
	return s.copyFirst(file, size, spec)
}

// RebaseKept records that a version has been made from a kept draft, so that the draft
// is now to replace that version. On failure it returns the draft as it was.
func (s *Store) RebaseKept(k KeptDraft, base block.VersionID) (KeptDraft, error) {
	disk, err := s.diskOf(k)
	if err != nil {
		return k, err
	}
	return disk.keptDrafts.Rebase(k, base)
}

// SetKeptAside moves a kept draft to its disk's directory of conflicts, and returns its new path.
func (s *Store) SetKeptAside(k KeptDraft) (string, error) {
	disk, err := s.diskOf(k)
	if err != nil {
		return "", err
	}
	path, err := disk.aside.MoveIn(k.Path(), aside.Conflicts)
	if err != nil {
		return "", err
	}
	disk.keptDrafts.Forget(k)
	return path.String(), nil
}

// DeleteKept removes a kept draft.
func (s *Store) DeleteKept(k KeptDraft) error {
	disk, err := s.diskOf(k)
	if err != nil {
		return err
	}
	return disk.keptDrafts.Delete(k)
}

// diskOf fails if a kept draft's disk has gone out of service since the draft was listed.
func (s *Store) diskOf(k KeptDraft) (*attachment, error) {
	for _, disk := range s.disksInService() {
		if disk.Volume == k.Path().Volume {
			return disk, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", k.Path(), volume.ErrClosed)
}
