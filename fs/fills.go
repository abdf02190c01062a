package fs

import (
	"iter"
	"sync"

	"github.com/blockfs/blockfs/fs/proc"
)

// recentFills is the pages that have been read into an inode's page cache since the last write through that.
//
// The kernel copies a write into its pages, and unlocks them before it sends it. Another thread's mmap or stat
// can then drop them, and a read can fetch the old bytes again. The node sees no more of that than the read.
// An inode has one such write at a time, so no read from before the last can have met the next.
type recentFills struct {
	mu     sync.Mutex
	pages  map[int64]uint64 // a bit for each page, by its number divided by 64
	reader proc.Thread      // that made all the reads, or proc.Unknown
}

func (f *recentFills) add(part byteRange, thread proc.Thread) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pages == nil {
		f.pages, f.reader = map[int64]uint64{}, thread
	} else if f.reader != thread {
		f.reader = proc.Unknown
	}
	for word, bit := range pageBits(part) {
		f.pages[word] |= bit
	}
}

// take empties the set, and reports whether a thread's write may have met another's read.
func (f *recentFills) take(write byteRange, thread proc.Thread) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	pages := f.pages
	f.pages = nil
	if pages == nil || thread == f.reader && thread != proc.Unknown {
		return false
	}
	for word, bit := range pageBits(write) {
		if pages[word]&bit != 0 {
			return true
		}
	}
	return false
}

// pageBits gives the place in recentFills.pages of each page of a range.
func pageBits(part byteRange) iter.Seq2[int64, uint64] {
	return func(yield func(int64, uint64) bool) {
		for page := part.offset / pageSize; page <= (part.offset+part.length-1)/pageSize; page++ {
			if !yield(page/64, 1<<(page%64)) {
				return
			}
		}
	}
}
