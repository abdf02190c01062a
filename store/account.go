package store

import "github.com/blockfs/blockfs/internal/block"

// account is a budget and what counts against it: the memory tier's, or one
// disk's. Store.mu guards it, and the functions here need that unless they take it.
type account struct {
	budget       int64
	used         int64 // by blobs
	staged       int64 // by drafts, beyond the charge of their blobs
	reserved     int64 // memory that is lent to commands
	cachedBytes  int64 // the part of used that is cached copies
	replicaBytes int64 // the part that is replicas with their files here
	cached       *queue
	replicas     *queue               // memory only
	staging      map[*Writer]struct{} // memory only: the drafts that make up staged
}

// stage sets the space that the draft takes beyond its blob's charge.
func (d *Writer) stage(bytes int64) {
	a := d.blob.vol.account
	a.staged += bytes - d.staged
	if d.staged = bytes; bytes > 0 && a.staging != nil {
		a.staging[d] = struct{}{}
	} else {
		delete(a.staging, d)
	}
}

// stagedBeside is what the drafts in memory take, but for the largest if that is
// larger than this one. One greedy draft must not take the room of all the others.
func (d *Writer) stagedBeside() int64 {
	var largest int64
	for other := range d.blob.vol.staging {
		if other.staged > d.staged {
			largest = max(largest, other.staged)
		}
	}
	return d.blob.vol.staged - largest
}

// outgrewMemory reports whether a lent draft must be stopped: it could never be
// sealed, or it is large and drafts have taken all that the tier allows them.
func (d *Writer) outgrewMemory() bool {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	a := d.blob.vol.account
	return d.staged+d.blob.charge > a.budget || d.staged > memorySlack/maxLanes && a.used+d.stagedBeside() > laneSize(a.budget)
}

// reserve makes sure that the draft's file may take this much space in all, once
// the deletions that it returns are done. A change that fills nothing always has room.
func (d *Writer) reserve(total int64, fills bool) ([]*deletion, error) {
	s, vol := d.store, d.blob.vol
	s.measureIfShort(vol)
	s.mu.Lock()
	defer s.mu.Unlock()
	growth, limit := total-d.blob.charge-d.staged, vol.budget-vol.reserved
	switch inMemory := vol.tier == block.Memory; {
	case vol.lost != nil:
		return nil, vol.lost
	case growth <= 0 || !fills:
	case inMemory && (total > limit || vol.staged+growth > limit && d.stagedBeside()+growth > limit):
		return nil, s.errMemoryFull(total, d.spec)
	case inMemory && d.spec.Gentle && vol.staged+growth > vol.room():
		return nil, s.errMemoryFull(total, d.spec)
	case !inMemory && !s.makeRoom(vol, growth, d.spec):
		return nil, block.ErrNoSpace.Errorf("%s is full", vol.path)
	}
	d.stage(max(total-d.blob.charge, 0))
	return s.startDeleting(), nil
}
