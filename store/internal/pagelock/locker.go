// Package pagelock holds the pages of resident files in memory, by mapping and locking
// them. It follows the index with a delay, off the path of any request, and only does its
// best: where it fails, reads are slower but no less right.
//
// A page is charged to the cgroup of whoever brought it into memory, and a locked page
// cannot be reclaimed, so locking a program's output could get that program killed. Hence
// the invariant: only pages that the node wrote or read in itself are locked. Others,
// called foreign, are left alone until the kernel starts to reclaim them. The node then
// drops the rest, and reads them all back.
//
// A Locker's mutex is never held during I/O or a call to its Source, so Notify may be
// called under the index's.
package pagelock

import (
	"context"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/store/internal/volume"
)

const (
	// batchDelay gathers changes, so that short-lived and fast-growing files are not
	// locked again and again.
	batchDelay = 250 * time.Millisecond
	// A process has about 65,000 mappings, so they go to the larger files. The rest, like
	// all the files of a user who may not lock memory, are left to the page cache.
	minLockedSize = 256 << 10
	maxMappings   = 32_000
	// Up to maxRevisits of the files with foreign pages are looked at again this often.
	revisitInterval = 2 * time.Second
	maxRevisits     = 256
)

// File describes a resident file.
type File struct {
	Path     volume.Path
	OwnPages bool // none of its pages in the page cache is foreign
	InUse    bool
}

// Source tells a Locker about the files that keys of type K stand for.
type Source[K any] interface {
	// Resident reports false for a file that should not be locked.
	Resident(K) (File, bool)
	// Confirm reports whether a file is still resident after an attempt to lock it.
	Confirm(key K, locked bool) bool
}

// Locker keeps the locked mappings.
type Locker[K comparable] struct {
	wake chan struct{}

	mu       sync.Mutex
	pending  map[K]bool // the files to look at, and whether each is resident
	foreign  map[K]struct{}
	mappings map[K][]byte
}

// New returns a locker, which locks nothing until Run.
func New[K comparable]() *Locker[K] {
	return &Locker[K]{wake: make(chan struct{}, 1), pending: map[K]bool{}, foreign: map[K]struct{}{}, mappings: map[K][]byte{}}
}

// Notify says that a file has become resident, has stopped being so, or has changed its size.
func (l *Locker[K]) Notify(key K, resident bool, size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.foreign, key)
	if _, isPending := l.pending[key]; size < minLockedSize && !isPending {
		return
	}
	l.pending[key] = resident
	task.Offer(l.wake, struct{}{})
}

// Run locks and unlocks files until the context ends, and then unlocks them all.
func (l *Locker[K]) Run(ctx context.Context, source Source[K]) {
	defer l.unlockAll()
	revisits := time.NewTicker(revisitInterval)
	defer revisits.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-revisits.C:
			l.revisitForeign()
		case <-l.wake:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(batchDelay):
		}
		l.UnlockDemoted()
		for _, key := range l.takePending(true) {
			if ctx.Err() == nil {
				l.lock(key, source)
			}
		}
	}
}

// revisitForeign queues a random sample of the foreign files, by the order of their map.
func (l *Locker[K]) revisitForeign() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.foreign {
		if len(l.pending) >= maxRevisits {
			break
		}
		if _, isPending := l.pending[key]; !isPending {
			l.pending[key] = true
		}
	}
}

// takePending returns the pending files that are resident, or those that are not.
func (l *Locker[K]) takePending(resident bool) (keys []K) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, isResident := range l.pending {
		if isResident == resident {
			delete(l.pending, key)
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *Locker[K]) lock(key K, source Source[K]) {
	l.Unlock(key) // an earlier mapping may be of another size
	file, ok := source.Resident(key)
	if !ok || l.mapped() >= maxMappings || file.Path.Volume.Hung() {
		return
	}
	mapping, foreign := lockFile(file)
	// The result is recorded before it is confirmed. So if the file leaves memory at any
	// moment, either Confirm says so, or Notify finds the record.
	l.record(key, mapping, foreign)
	if !source.Confirm(key, mapping != nil) {
		l.record(key, nil, false)
		l.Unlock(key)
	}
}

func (l *Locker[K]) record(key K, mapping []byte, foreign bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.foreign, key)
	if foreign {
		l.foreign[key] = struct{}{}
	} else if mapping != nil {
		l.mappings[key] = mapping
	}
}

func (l *Locker[K]) mapped() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.mappings)
}

// UnlockDemoted lets go at once of the files that are no longer resident. A mapping
// keeps a deleted file's space from its filesystem.
func (l *Locker[K]) UnlockDemoted() {
	for _, key := range l.takePending(false) {
		l.Unlock(key)
	}
}

// Unlock ends a file's mapping, until the next Notify for it.
func (l *Locker[K]) Unlock(key K) {
	l.mu.Lock()
	mapping := l.mappings[key]
	delete(l.mappings, key)
	l.mu.Unlock()
	volume.Unmap(mapping)
}

func (l *Locker[K]) unlockAll() {
	l.mu.Lock()
	mappings := l.mappings
	l.mappings = map[K][]byte{}
	l.mu.Unlock()
	for _, mapping := range mappings {
		volume.Unmap(mapping)
	}
}
