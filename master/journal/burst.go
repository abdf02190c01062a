package journal

import (
	"sync"
	"time"
)

// burstGap is the longest time from one operation of a burst to the next. It is a hundred
// times what a handoff to another goroutine costs.
const burstGap = time.Millisecond

// burst spares a lone master that handoff, which takes twice as long as the operation,
// while operations follow each other closely. Only one at a time is spared, so a disk
// that hangs in the middle of a burst holds at most one caller past the timeout.
type burst struct {
	mu   sync.Mutex // held by the operation that is spared
	last time.Time
}

// run calls direct if a burst is under way and no other operation is, or else bounded.
func (b *burst) run(direct, bounded func()) {
	if !b.mu.TryLock() {
		bounded()
		return
	}
	defer b.mu.Unlock()
	began := time.Now()
	if began.Sub(b.last) < burstGap {
		direct()
	} else {
		bounded()
	}
	b.last = began // not the end: one that timed out must not begin a burst
}
