package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// Spec is the part of store.Spec that decides where a copy goes and what it may evict.
type Spec struct {
	Version          block.VersionID
	Level            block.Level
	RDD              block.RDD
	Role             block.Role
	Replaces         block.VersionID
	Pinned           bool
	EvictsOnlyCached bool
	Prefetched       bool
}

// Draft is the index's record of a copy that is being written. It is a user of its
// file, until CloseDraft or CancelDraft.
//
// Its accessors take no lock, so its owner must not call them at the same time as
// Seal, Unseal or SetName.
type Draft struct {
	spec   Spec
	file   *File
	name   layout.Name
	sealed block.VersionID
	staged int64
}

// File returns the file that the draft is written in.
func (d *Draft) File() *File { return d.file }

// Name returns the draft's name on its file's volume.
func (d *Draft) Name() layout.Name { return d.name }

// Sealed returns the version that the draft is the copy of, or 0.
func (d *Draft) Sealed() block.VersionID { return d.sealed }

func (d *Draft) location() Location { return Location{d.file.volume, d.name} }

// NewDraft chooses a volume and a name for a draft. The caller then creates its file.
func (x *Index) NewDraft(spec Spec, p Placement) (*Draft, Deletions, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	v, err := x.pickVolume(spec, p)
	if err != nil {
		return nil, nil, err
	}
	if v.tier == block.Disk {
		x.takeInode(v)
	}
	f := newFile(v, spec)
	f.ownPages = true
	if spec.Role == block.Cached {
		x.setCharge(f, layout.RoundUp(p.Size))
	}
	return x.newDraft(spec, f, p.Temporary), x.trash.take(), nil
}

// NewDraftIn starts a draft in a file that the caller has open. The caller then links
// the file to the draft's name.
func (x *Index) NewDraftIn(f *File, spec Spec, temporary bool) *Draft {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.newDraft(spec, f, temporary)
}

// NewDraftOn is NewDraftIn for a file on a volume that the index has no record of.
func (x *Index) NewDraftOn(v *Volume, spec Spec, temporary bool) *Draft {
	return x.NewDraftIn(newFile(v, spec), spec, temporary)
}

func newFile(v *Volume, spec Spec) *File {
	return &File{volume: v, role: spec.Role, rdd: spec.RDD, pinned: spec.Pinned, prefetched: spec.Prefetched}
}

func (x *Index) newDraft(spec Spec, f *File, temporary bool) *Draft {
	f.users++
	d := &Draft{spec: spec, file: f, name: layout.Name{Version: spec.Version}}
	if temporary {
		d.name = x.tempName(spec.Version)
	}
	return d
}

// TempName returns a temporary name that no file has.
func (x *Index) TempName(id block.VersionID) layout.Name {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.tempName(id)
}

func (x *Index) tempName(id block.VersionID) layout.Name {
	x.lastTemp = x.lastTemp.NextTemp()
	return layout.Name{Version: id, Variant: x.lastTemp}
}

// SetName records that the file of an unsealed draft has been renamed.
func (x *Index) SetName(d *Draft, name layout.Name) {
	x.mu.Lock()
	defer x.mu.Unlock()
	d.name = name
}

// SetLevel changes a draft's level, and reports false if its file is in the wrong tier for that.
func (x *Index) SetLevel(d *Draft, level block.Level) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !d.file.suits(level) {
		return false
	}
	d.spec.Level = level
	return true
}

// SetReplaces changes the first replica to evict for a draft.
func (x *Index) SetReplaces(d *Draft, id block.VersionID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	d.spec.Replaces = id
}

// CancelDraft ends a draft whose file could not be created or linked. It deletes
// nothing, since a file that has the draft's name is someone else's.
func (x *Index) CancelDraft(d *Draft) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.release(d.file)
}

// CloseDraft ends a draft. Its name is deleted unless it is sealed.
func (x *Index) CloseDraft(d *Draft) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.copies.has(d.sealed, d.file) {
		x.copies.draftClosed(d.sealed)
	} else if d.sealed == 0 {
		x.trash.add(d.location())
	}
	x.quarantine.draftClosed(d.sealed, d.file)
	d.stage(0)
	x.release(d.file)
	return x.trash.take()
}

// Grow makes room for a draft's file to take total bytes in all. The room is there once
// the deletions are done. A change that allocates no space, such as a truncation, is
// never refused for lack of it.
func (x *Index) Grow(d *Draft, total int64, allocates bool) (Deletions, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	v := d.file.volume
	growth := total - d.file.charge - d.staged
	switch {
	case v.lost != nil:
		return nil, v.lost
	case growth <= 0 || !allocates:
	case v.tier == block.Memory && !d.fitsInMemory(total, growth):
		return nil, x.errMemoryFull(total, d.spec)
	case v.tier == block.Disk && !x.makeRoom(v.account, growth, d.spec):
		return nil, block.ErrNoSpace.Errorf("%s is full", v.device)
	}
	d.stageUpTo(total)
	return x.trash.take(), nil
}

// fitsInMemory reports whether a draft in memory may grow. Nothing is evicted for a
// draft until it is sealed, so drafts have an allowance of their own, as large as the budget for copies.
func (d *Draft) fitsInMemory(total, growth int64) bool {
	a := d.file.volume.account
	limit := a.budget - a.reserved
	if total > limit || a.staged+growth > limit && d.stagedWithoutLargest()+growth > limit {
		return false
	}
	return !d.spec.EvictsOnlyCached || a.staged+growth <= a.room()
}

// stagedWithoutLargest is what the drafts in memory take, leaving out the largest if
// that is larger than d. One greedy draft must not take the room of all the others.
func (d *Draft) stagedWithoutLargest() int64 {
	var largest int64
	for other := range d.file.volume.staging {
		if other.staged > d.staged {
			largest = max(largest, other.staged)
		}
	}
	return d.file.volume.staged - largest
}

// stageUpTo stages the part of total that the charge of the draft's file does not cover.
func (d *Draft) stageUpTo(total int64) { d.stage(max(total-d.file.charge, 0)) }

// stage sets the space that the draft takes beyond the charge of its file.
func (d *Draft) stage(bytes int64) {
	a := d.file.volume.account
	a.staged += bytes - d.staged
	d.staged = bytes
	if bytes > 0 && a.staging != nil {
		a.staging[d] = struct{}{}
	} else {
		delete(a.staging, d)
	}
}
