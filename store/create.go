package store

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Spec describes the copy that a draft is to become.
type Spec struct {
	// Version decides the file's disk and directory. Unless the draft is Incoming, it also
	// takes this version's name at once, to save a rename. The catalog does not know the
	// id yet, so a crash leaves only garbage.
	Version          block.VersionID
	Level            block.Level
	RDD              block.RDD // no other partition of it is evicted for this one
	Role             block.Role
	Replaces         block.VersionID // the first replica to evict for this one
	Pinned           bool
	EvictsOnlyCached bool // only cached copies may be evicted for it, and no replica
	// Incoming marks a draft that the node fills, usually from a peer, and never the kernel.
	// It starts under a temporary name, since its version may have a file here already.
	Incoming bool
	Size     int64 // 0 if it is not known

	prefetched bool // see Store.Prefetch
}

func (s Spec) forIndex() index.Spec {
	return index.Spec{
		Version: s.Version, Level: s.Level, RDD: s.RDD, Role: s.Role, Replaces: s.Replaces, Pinned: s.Pinned,
		EvictsOnlyCached: s.EvictsOnlyCached, Prefetched: s.prefetched,
	}
}

func (s *Store) newWriter(spec Spec) *Writer { return &Writer{store: s, spec: spec} }

// Create starts an empty draft.
func (s *Store) Create(spec Spec) (*Writer, error) {
	w, memory := s.newWriter(spec), s.memory.shared
	if spec.Role == block.Replica && !spec.Level.Disk() && !spec.Incoming { // the kernel may come to write it
		if own, ok := s.memory.pool.take(); ok {
			memory, w.ownsTmpfs = own, true
		}
	}
	err := w.createFile(index.Placement{Size: spec.Size, Memory: memory.record})
	if err == nil {
		return w, nil
	}
	if w.ownsTmpfs {
		s.memory.pool.giveBack(memory)
	}
	if w = s.newWriter(spec); block.KindOf(err) == block.ErrNoSpace && w.startAsEmptyPrefix() {
		return w, nil
	}
	return nil, err
}

// Copy starts a draft with a copy of the bytes of a file, which may be a Writer's.
func (s *Store) Copy(file *os.File, spec Spec) (*Writer, error) {
	size, err := s.prefixes.sizeOf(file)
	if err != nil {
		return nil, err
	}
	return s.copyFirst(file, size, spec)
}

func (s *Store) copyFirst(file *os.File, size int64, spec Spec) (*Writer, error) {
	w := s.newWriter(spec)
	if err := w.createCopy(file, size, index.Placement{}); err != nil {
		return nil, err
	}
	return w, nil
}

// createFile gives the draft a new, empty file. If a disk fails to create it, the next is tried.
func (w *Writer) createFile(p index.Placement) (failure error) {
	s := w.store
	for {
		if w.spec.Level.Disk() {
			s.measureNearlyFullDisks()
		}
		p.Temporary = p.Temporary || w.needsTempName()
		draft, evictions, err := s.index.NewDraft(w.spec.forIndex(), p)
		if err != nil {
			return cmp.Or(failure, err)
		}
		s.deleter.Run(evictions)
		w.setDraft(draft)
		if failure = w.openNewFile(); failure == nil {
			return nil
		}
		s.index.CancelDraft(draft)
		if w.volume.Tier() != block.Disk {
			return failure
		}
		p.Avoid = append(p.Avoid, w.volume.record)
	}
}

func (w *Writer) openNewFile() (err error) {
	if !w.spec.Incoming {
		w.file, err = w.path.Create(unix.O_RDONLY)
		return err
	}
	w.file, err = w.path.Create(unix.O_RDWR)
	w.out = w.file
	return err
}

// createCopy gives the draft a new file, with the first size bytes of another. It chooses
// a volume with room for those, or for p.Size if that is more.
func (w *Writer) createCopy(from *os.File, size int64, p index.Placement) error {
	st, err := volume.Fstat(from)
	if err != nil {
		return err
	}
	allocates := min(volume.Footprint(&st), layout.RoundUp(size))
	p.Size, p.Memory = max(allocates, p.Size), w.store.memory.shared.record
	if err := w.createFile(p); err != nil {
		return err
	}
	if err = w.prepareFile(size, min(allocates, size)); err == nil {
		err = w.volume.NoteFailure(volume.CopyData(w.out, from, size))
	}
	if err != nil {
		w.closeFile()
	}
	return err
}

// linkFile makes an existing file the draft's, by a hard link, and opens it. If that
// fails, it ends the index's record of the draft.
func (w *Writer) linkFile(draft *index.Draft, existing volume.Path) (err error) {
	s := w.store
	w.setDraft(draft)
	if err := existing.LinkTo(w.path); err != nil {
		s.index.CancelDraft(draft)
		return err
	}
	if w.file, err = w.path.Open(unix.O_RDONLY); err != nil {
		s.deleter.Run(s.index.CloseDraft(draft))
	}
	return err
}

// needsTempName reports whether another file may have the version's final name: a replica
// that the draft is to replace, or what is left of an earlier attempt to start this draft.
func (w *Writer) needsTempName() bool { return w.spec.Incoming || w.draft != nil }

func (w *Writer) setDraft(draft *index.Draft) {
	w.draft, w.volume = draft, attachmentOf(draft.File().Volume())
	w.path = w.volume.pathOf(draft.Name())
}

// move takes the draft's first size bytes to a new file of its own.
func (w *Writer) move(size int64, p index.Placement) error {
	next := w.store.newWriter(w.spec)
	p.Temporary = true // the old file may have the final name
	if err := next.createCopy(w.file, size, p); err != nil {
		return err
	}
	oldLink, err := w.link.MoveTo(linkTarget{next})
	if err != nil {
		next.closeFile()
		return err
	}
	w.warnOfLeftover(oldLink.Remove())
	old := w.file
	w.releaseFile()
	w.draft, w.volume, w.path, w.out = next.draft, next.volume, next.path, next.out
	w.fileMu.Lock()
	w.file, w.share = next.file, index.Share{}
	w.fileMu.Unlock()
	old.Close()
	return nil
}
