package journal

import (
	"sync"
	"time"
)

// burstGap is the longest time from one transaction of a burst to the next. It is a hundred
// times what a hand-off to another goroutine costs.
const burstGap = time.Millisecond

// burst decides when a lone master's caller writes to the log itself. That saves a hand-off,
// which takes twice as long as the transaction, but a system call cannot be given up at the
// timeout. So it is allowed only while transactions follow each other closely, and for one
// caller at a time: a disk that hangs in the middle of a burst holds at most that one.
type burst struct {
	mu   sync.Mutex // held for the whole of a transaction that may be direct
	last time.Time
}

// run calls a function, and tells it whether it may write to the log directly.
func (b *burst) run(transact func(direct bool)) {
	if !b.mu.TryLock() {
		transact(false)
		return
	}
	defer b.mu.Unlock()
	began := time.Now()
	transact(began.Sub(b.last) < burstGap)
	b.last = began // not the end: one that timed out must not begin a burst
}
