package index

import "github.com/blockfs/blockfs/internal/block"

// BeginSetAside starts to remove the copy of a version without losing a replica on disk.
// For such a replica it reports mustMove: the caller then moves the file elsewhere on its
// disk, and calls EndSetAside. Any other copy is dropped. It can wait for the disk.
func (x *Index) BeginSetAside(id block.VersionID) (c Copy, mustMove bool, _ Deletions) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch e, ok := x.copies.entries[id]; {
	case !ok || e.draftOpen:
	case e.file.isReplicaOnDisk():
		x.trash.beginRename(e.location(id))
		return e.copy(id, 0), true, nil
	default:
		x.discard(id)
	}
	return Copy{}, false, x.trash.take()
}

// EndSetAside unlists a replica if its file was moved.
func (x *Index) EndSetAside(c Copy, moved bool) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.trash.endRename(Location{c.File.volume, c.Name}, moved)
	if moved && x.copies.has(c.Version, c.File) { // it may have been dropped or replaced meanwhile
		x.unlist(c.Version)
	}
	return x.trash.take()
}

// ChargeSetAside sets how much of a disk's budget is taken by files that have been set aside.
func (x *Index) ChargeSetAside(v *Volume, bytes int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	v.setAside = bytes
}
