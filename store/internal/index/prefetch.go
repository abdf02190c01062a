package index

import "github.com/blockfs/blockfs/internal/block"

// A prefetched copy is a cached copy that no program has asked for yet. It is charged and
// evicted like any other, but it is not listed, so neither readers nor the master know of it.

// admits reports whether a cached copy may be started in the account. Prefetched copies
// get half of the room that replicas leave. With more, they would be the least recently
// used, and be evicted just before they are read.
func (a *account) admits(spec Spec, size int64) bool {
	return !spec.Prefetched || a.prefetchedBytes+size <= a.room()/2
}

// ListPrefetched makes the prefetched copy of a version an ordinary cached copy, and
// reports whether it did. It does not if the version has a listed copy already.
func (x *Index) ListPrefetched(id block.VersionID) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	e, isPrefetched := x.prefetched[id]
	if _, isListed := x.copies.entries[id]; isListed || !isPrefetched {
		return false
	}
	delete(x.prefetched, id)
	f := e.file
	f.versions.remove(id)
	f.prefetched = false
	f.volume.prefetchedBytes -= f.charge
	x.copies.add(id, e)
	return true
}

// DropPrefetched deletes the prefetched copies of these versions.
func (x *Index) DropPrefetched(ids ...block.VersionID) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range ids {
		if _, ok := x.prefetched[id]; ok {
			x.discardPrefetched(id)
		}
	}
	return x.trash.take()
}

func (x *Index) discardPrefetched(id block.VersionID) {
	e := x.prefetched[id]
	delete(x.prefetched, id)
	x.trash.add(e.location(id))
	e.file.versions.remove(id)
	x.freeIfUnused(e.file)
}
