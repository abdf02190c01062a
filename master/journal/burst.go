package journal

import (
	"sync"
	"time"
)

// burstGap is the longest time from one transaction of a burst to the next. It is a hundred
// times what the hand-offs to other goroutines cost.
const burstGap = 5 * time.Millisecond

// burst decides when a caller writes to the log itself. That saves hand-offs, which
// take longer than the transaction, but a system call cannot be given up at the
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
