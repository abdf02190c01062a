package store

import (
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	keptDir    = "kept"
	keptLayout = keptDir + "/%016x-%016x"
)

// Kept is a draft that was synced and then left open when its node stopped.
type Kept struct {
	File block.Ino
	Base block.VersionID // identifies the bytes that the draft was to replace
	at   place
}

// Keep makes a draft on disk survive a crash or power cut until it is closed,
// by a second name that says whose draft it is.
func (d *Draft) Keep(file block.Ino, base block.VersionID) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := fmt.Sprintf(keptLayout, uint64(file), uint64(base))
	switch old := d.kept; {
	case !d.spec.Level.Disk():
		return nil
	case old != nil && old.name == name:
		return os.NewSyscallError("fdatasync", unix.Fdatasync(int(d.file.Fd())))
	case old != nil:
		if err := d.keepAs(name); err != nil {
			return err
		}
		return old.remove()
	}
	return d.keepAs(name)
}

// Bequeath leaves a kept draft for the next start to find, even once it is closed.
func (d *Draft) Bequeath() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kept != nil {
		d.kept, d.outlives = nil, true
	}
}

func (d *Draft) keepAs(name string) error {
	_, link := d.store.tempPlace(d.at.vol, d.spec.Version)
	kept := place{d.at.vol, name}
	// The bytes come first, and a rename, since an older draft may have the name.
	if err := d.file.Sync(); err != nil {
		return err
	}
	if err := d.at.linkTo(link); err != nil {
		return err
	}
	if err := errors.Join(link.renameTo(kept), link.remove()); err != nil {
		return err
	}
	d.kept = &kept
	return kept.sync()
}

// Kept lists the drafts that an earlier run kept. Call it before making any.
func (s *Store) Kept() ([]Kept, error) {
	var all []Kept
	for _, disk := range s.disks {
		entries, err := os.ReadDir(path.Join(disk.path, keptDir))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			k := Kept{at: place{disk, path.Join(keptDir, entry.Name())}}
			if _, err := fmt.Sscanf(k.at.name, keptLayout, &k.File, &k.Base); err == nil {
				all = append(all, k)
			}
		}
	}
	return all, nil
}

// Resume starts a draft with a copy of the bytes of a kept one.
func (s *Store) Resume(k Kept, spec Spec) (*Draft, error) {
	file, err := k.at.open(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return s.Copy(file, spec)
}

// SetAside moves a kept draft to where it stays until someone deletes it.
func (k Kept) SetAside() (string, error) {
	aside := place{k.at.vol, path.Join("conflicts", path.Base(k.at.name))}
	return aside.path(), k.at.renameTo(aside)
}

// Delete removes a kept draft.
func (k Kept) Delete() error { return k.at.remove() }
