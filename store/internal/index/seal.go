package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// Content describes the file of a draft that is being sealed.
type Content struct {
	FileInfo
	Share         Share
	KernelWritten bool // by passthrough, so its pages in the page cache are another program's
}

// NeedsRename reports whether a draft must be given the final name of a version before
// it is sealed as that. A cached copy keeps its temporary name, so that the next start deletes it.
func (d *Draft) NeedsRename(id block.VersionID) bool {
	return d.spec.Role == block.Replica && d.name != layout.Name{Version: id}
}

// Seal lists a draft as the copy of a version, evicting for it if need be. Only the
// memory budget can refuse it: bytes that were accepted on disk are kept. A cached copy
// of a version that has a copy already is left unsealed, without an error.
//
// If NeedsRename is true, the caller must first call BeginRename for the final name
// and rename the file. Seal ends that rename. It can return deletions with an error.
func (x *Index) Seal(d *Draft, id block.VersionID, content Content) (Deletions, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if d.NeedsRename(id) {
		d.name = layout.Name{Version: id}
		x.trash.endRename(d.location(), true)
	}
	err := x.seal(d, id, content)
	return x.trash.take(), err
}

func (x *Index) seal(d *Draft, id block.VersionID, content Content) error {
	f := d.file
	if f.volume.lost != nil {
		return f.volume.lost
	}
	if _, ok := x.prefetched[id]; ok && f.prefetched {
		return nil
	}
	if old, ok := x.copies.entries[id]; ok {
		switch {
		case d.spec.Role == block.Cached:
			return nil
		case old.location(id) == d.location(): // the rename has replaced its file
			x.unlist(id)
		default:
			x.discard(id)
		}
	}
	if paidByBase := content.Share.Mode == Prefix && f.charge != 0; !paidByBase {
		if err := x.chargeDraft(d, content.Footprint); err != nil {
			return err
		}
	}
	if f.prefetched {
		x.prefetched[id] = entry{file: f, variant: d.name.Variant}
		f.versions.add(id)
	} else {
		x.copies.add(id, entry{file: f, variant: d.name.Variant, draftOpen: true})
	}
	d.sealed = id
	x.recordContent(f, id, content)
	if d.spec.Role == block.Replica {
		// A quarantined file that had this name has been replaced, and must not be deleted by name.
		x.removeFromQuarantine(id, func(e entry) bool { return e.location(id) == d.location() })
		x.dropQuarantined(id)
	}
	x.promote(f, d.spec)
	f.ownPages = f.ownPages && f.resident // unlocked pages can be reclaimed, and read in again by anyone
	x.touch(f)
	return nil
}

// chargeDraft turns what a draft has staged into the charge of its file.
func (x *Index) chargeDraft(d *Draft, charge int64) error {
	f := d.file
	if growth := charge - f.charge; f.inMemory() && growth > 0 && !x.makeRoom(x.memory, growth, d.spec) {
		if !f.resident {
			return x.errMemoryFull(charge, d.spec)
		}
		x.demote(f)
	}
	d.stage(0)
	x.setCharge(f, charge)
	return nil
}

// recordContent notes how much of a sealed file needs no check. The checksums of what a
// draft wrote have just been computed, but that says nothing of the bytes of its base.
func (x *Index) recordContent(f *File, id block.VersionID, content Content) {
	whole := verifiedRange{content.Stamp, content.Stamp.Size}
	switch share := content.Share; share.Mode {
	case Unshared:
		f.verified, f.verifiedAt = whole, x.age()
		f.ownPages = f.ownPages && !content.KernelWritten
	case Extension:
		if f.verified.bytes >= share.Size {
			f.verified = whole
		}
	case Prefix:
		x.copies.untrimmed[id] = share.Size
	}
}

// Unseal withdraws the copy that Seal listed, so that the draft can change again.
func (x *Index) Unseal(d *Draft) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.copies.has(d.sealed, d.file) {
		x.unlist(d.sealed)
	}
	x.removeFromQuarantine(d.sealed, func(e entry) bool { return e.file == d.file })
	d.sealed = 0
	if len(d.file.versions.all()) == 0 {
		x.demote(d.file)
	}
}

// EvictionThreshold returns the footprint above which sealing a draft may evict a
// memory-only replica. It reports false if sealing it cannot do so at any size.
func (x *Index) EvictionThreshold(d *Draft) (footprint int64, mayEvict bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	mayEvict = !d.spec.EvictsOnlyCached && (d.spec.Level.Memory() || d.spec.Pinned) && x.memory.replicaBytes > 0
	return x.memory.room() + d.file.charge, mayEvict
}
