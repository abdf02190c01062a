package store

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// residentDelay gathers changes, so that short-lived and fast-growing
	// copies are not locked again and again.
	residentDelay = 250 * time.Millisecond
	// A process has about 65,000 mappings, so they go to the larger copies.
	// The rest, like all of a user's who may not lock memory, stay in the page
	// cache on its own terms.
	minLockedSize = 256 << 10
	maxMappings   = 32_000
	// Up to maxRevisits of the copies whose pages are others' are looked at again this often.
	revisitInterval = 2 * time.Second
	maxRevisits     = 256
)

// residents holds the pages of resident disk copies in memory, by mapping and
// locking them. It trails the store's accounts, off the path of any request.
//
// A page is charged to the cgroup of whoever brought it into memory, and a locked
// page cannot be reclaimed, so locking a program's output could get that program
// killed. Only pages that the node wrote or read in itself are locked. Others are
// left alone until the kernel starts to reclaim them; the node then reads them back.
type residents struct {
	store  *Store
	wake   chan struct{}
	cancel context.CancelFunc
	done   chan struct{}

	// Store.mu guards these.
	pending map[*blob]struct{}
	foreign map[*blob]struct{} // not locked, since their pages are others'

	mu       sync.Mutex // taken before Store.mu
	mappings map[*blob][]byte
}

func startResidents(s *Store) *residents {
	ctx, cancel := context.WithCancel(context.Background())
	r := &residents{
		store:    s,
		pending:  map[*blob]struct{}{},
		foreign:  map[*blob]struct{}{},
		wake:     make(chan struct{}, 1),
		mappings: map[*blob][]byte{},
		cancel:   cancel,
		done:     make(chan struct{}),
	}
	go r.run(ctx)
	return r
}

func (r *residents) stop() {
	r.cancel()
	<-r.done
	r.mu.Lock()
	locked := slices.Collect(maps.Keys(r.mappings))
	r.mu.Unlock()
	for _, b := range locked {
		r.forget(b)
	}
}

// review notes that a blob has entered or left memory. It needs Store.mu.
func (r *residents) review(b *blob) {
	if delete(r.foreign, b); b.charge < minLockedSize {
		return
	}
	r.pending[b] = struct{}{}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *residents) run(ctx context.Context) {
	defer close(r.done)
	revisits := time.NewTicker(revisitInterval)
	defer revisits.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-revisits.C:
			r.revisit()
		case <-r.wake:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(residentDelay):
		}
		r.unlockLeavers()
		for _, b := range r.takePending(true) {
			if ctx.Err() == nil {
				r.lock(b)
			}
		}
	}
}

// revisit takes a sample of the foreign blobs, since a map's order is random.
func (r *residents) revisit() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	for b := range r.foreign {
		if len(r.pending) >= maxRevisits {
			break
		}
		r.pending[b] = struct{}{}
	}
}

// unlockLeavers lets go at once of the files that have left memory.
func (r *residents) unlockLeavers() {
	for _, b := range r.takePending(false) {
		r.forget(b)
	}
}

// takePending returns the blobs to review that are resident, or those that are not.
func (r *residents) takePending(resident bool) (taken []*blob) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	for b := range r.pending {
		if b.resident == resident {
			delete(r.pending, b)
			taken = append(taken, b)
		}
	}
	return taken
}

// lock does its best: where it fails, reads are slower but no less right.
func (r *residents) lock(b *blob) {
	s := r.store
	r.forget(b)
	r.mu.Lock()
	full := len(r.mappings) >= maxMappings
	r.mu.Unlock()
	s.mu.Lock()
	ids, own, inUse := b.versions.all(), b.ownPages, b.users > 0
	if full || !b.resident || len(ids) == 0 || b.vol.calls.hung() {
		s.mu.Unlock()
		return
	}
	at := s.copies[ids[len(ids)-1]].place(ids[len(ids)-1])
	s.mu.Unlock()

	mapping, foreign := lockFile(at, own, inUse)
	r.mu.Lock()
	s.mu.Lock()
	delete(r.foreign, b)
	wanted := b.resident
	switch {
	case wanted && foreign:
		r.foreign[b] = struct{}{}
	case wanted && mapping != nil:
		r.mappings[b], b.ownPages = mapping, true
	}
	s.mu.Unlock()
	r.mu.Unlock()
	if !wanted {
		unmap(mapping)
	}
}

// lockFile returns a locked mapping of a file, or else whether its pages are others'.
func lockFile(at place, own, inUse bool) (mapping []byte, foreign bool) {
	file, err := at.open(unix.O_RDONLY)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	st, err := stat(file)
	if err != nil || footprint(&st) < st.Size { // locking would fill the holes
		return nil, false
	}
	if !own && (inUse || !dropIfBeingReclaimed(file, st.Size)) {
		return nil, true
	}
	if mapping, err = unix.Mmap(int(file.Fd()), 0, int(st.Size), unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, false
	}
	if unix.Mlock(mapping) != nil {
		unmap(mapping)
		return nil, false
	}
	return mapping, false
}

// mayLock reports whether the process's limit lets it lock so many more bytes.
func mayLock(size int64) bool {
	trial, err := unix.Mmap(-1, 0, int(size), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE|unix.MAP_LOCKED)
	unmap(trial)
	return err == nil
}

// dropIfBeingReclaimed takes the rest of a file out of the page cache if some of it
// has gone, and reports whether none is left.
func dropIfBeingReclaimed(file *os.File, size int64) bool {
	return !isCached(file, size, size) && mayLock(size) &&
		unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) == nil && !isCached(file, size, 1)
}

// forget unlocks a blob's pages, until its next review.
func (r *residents) forget(b *blob) {
	r.mu.Lock()
	mapping := r.mappings[b]
	delete(r.mappings, b)
	r.mu.Unlock()
	unmap(mapping)
}

func unmap(mapping []byte) {
	if mapping != nil {
		_ = unix.Munmap(mapping) // fails only for a range that is not mapped
	}
}
