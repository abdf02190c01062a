package fs

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// firstAllowance is how many directories of a walk are prefilled with no sign that it helps.
	firstAllowance = 8
	// walkPause is the gap between two listings that ends a walk.
	walkPause = 100 * time.Millisecond
)

// prefill decides whether a listing also gives the kernel its files' inodes. That spares
// ls -l a lookup for each file, but is a third of the time of a find, which uses none.
// The kernel does not say whether it has used them. So a long walk goes without them
// until it looks a file up, and then gets a much larger allowance.
type prefill struct {
	off atomic.Bool // listed > allowance

	mu          sync.Mutex
	lastListing time.Time
	listed      int // the directories of this walk so far
	allowance   int
}

// noteListing counts a directory that is being read from its start.
func (p *prefill) noteListing() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.lastListing) > walkPause {
		p.listed, p.allowance = 0, firstAllowance
	}
	p.listed, p.lastListing = p.listed+1, now
	p.off.Store(p.listed > p.allowance)
}

func (p *prefill) wanted() bool { return !p.off.Load() }

func (p *prefill) noteFileLookup() {
	if p.wanted() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.off.Swap(false) {
		p.allowance = firstAllowance * p.listed
	}
}
