package kept

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Target is the file of an open draft, which a Link is a second name for.
type Target interface {
	// Path returns the file's first name.
	Path() volume.Path
	// Extent says how much of the file is the draft's.
	Extent() Extent
	// TempPath returns an unused name on the file's volume, which the next start would delete.
	TempPath() volume.Path
	// Sync makes the file's bytes survive a power cut.
	Sync() error
	// SyncFailed makes every later sync of the file fail too.
	SyncFailed(err error)
}

// Link is the recovery link of one open draft. The zero value is a draft that has none.
// It has no lock of its own.
type Link struct {
	current *Draft
}

// Exists reports whether the draft has a recovery link.
func (l *Link) Exists() bool { return l.current != nil }

// Synced reports whether the link's name says that the draft has been synced.
func (l *Link) Synced() bool { return l.current != nil && l.current.Synced }

// Matches reports whether the link has the name that Set would give it.
func (l *Link) Matches(t Target, p Provenance, synced bool) bool {
	return l.current != nil && *l.current == New(t.Path().Volume, p, synced, t.Extent())
}

// Set creates or renames the link, unless it has the right name. It does nothing for a
// file in memory. It syncs the file's bytes for a new link that is to say "synced". The
// caller must have synced them before an existing link comes to say so.
func (l *Link) Set(t Target, p Provenance, synced bool) (err error) {
	on := t.Path().Volume
	if on.Tier() != block.Disk {
		return nil
	}
	next := New(on, p, synced, t.Extent())
	switch {
	case l.current == nil:
		err = create(t, next)
	case *l.current == next:
		return nil
	default:
		err = l.current.path.RenameTo(next.path)
	}
	if err != nil {
		return err
	}
	l.current = new(next)
	if !synced {
		return nil
	}
	// A caller who finds that the name matches syncs only the bytes, so a failure here must be remembered.
	if err = next.path.Sync(); err != nil {
		t.SyncFailed(err)
	}
	return err
}

func create(t Target, link Draft) error {
	if link.Synced { // the bytes come first, since the name says that they are synced
		if err := t.Sync(); err != nil {
			return err
		}
	}
	if err := t.Path().LinkTo(link.path); !errors.Is(err, unix.EEXIST) {
		return err
	}
	// The file that the draft is moving from has the name, and must lose it in one step.
	temp := t.TempPath()
	if err := t.Path().LinkTo(temp); err != nil {
		return err
	}
	return errors.Join(temp.RenameTo(link.path), temp.Remove())
}

// Resize renames the link, if there is one, after a change to the draft's extent.
func (l *Link) Resize(t Target) error {
	if l.current == nil {
		return nil
	}
	return l.Set(t, l.current.Provenance, l.current.Synced)
}

// MoveTo makes the link, if there is one, a name of another file. It returns what is left
// of the link to the old file, for the caller to remove.
func (l *Link) MoveTo(t Target) (old Link, _ error) {
	if l.current == nil {
		return Link{}, nil
	}
	var next Link
	if err := next.Set(t, l.current.Provenance, l.current.Synced); err != nil {
		return Link{}, err
	}
	if next.current == nil || next.current.path != l.current.path { // otherwise the new link has replaced the old
		old = *l
	}
	*l = next
	return old, nil
}

// Remove deletes the link, if there is one. The draft has none afterwards, even if that fails.
func (l *Link) Remove() error {
	if link, ok := l.Leave(); ok {
		return link.path.Remove()
	}
	return nil
}

// Leave parts the link from its open draft, and leaves it on disk. It reports false if there is none.
func (l *Link) Leave() (Draft, bool) {
	if l.current == nil {
		return Draft{}, false
	}
	left := *l.current
	l.current = nil
	return left, true
}
