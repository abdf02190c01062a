package closes

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/fs/proc"
)

const (
	// maxPolls bounds the barrier's rounds, and its looks at other threads in each.
	maxPolls     = 200
	pollInterval = 250 * time.Microsecond
)

// Queue is the kernel's queue of requests.
type Queue interface {
	// RoundTrip returns once all the requests that were in the queue have been read
	// from it. It reports false if the mount has gone.
	RoundTrip() bool
}

// Barrier waits until the requests that the kernel has queued have reached their
// handlers. The kernel queues a file's RELEASE before its last close returns, so a
// file that has had no RELEASE by the end of the barrier was still open.
type Barrier struct {
	queue Queue
	// busy is how many background requests in one round may mean that the kernel is holding others back.
	busy         int64
	begun, ended atomic.Int64

	turn sync.Mutex // one caller passes at a time, or each would wait for the other's thread to sleep
}

// NewBarrier takes the number of background requests that the kernel sends at once.
func NewBarrier(queue Queue, maxBackground int) *Barrier {
	// The half allows for the kinds of background request that are not counted.
	return &Barrier{queue: queue, busy: int64(maxBackground / 2)}
}

// BeginBackground counts a request of a kind that the kernel can send in the
// background, until EndBackground.
func (b *Barrier) BeginBackground() { b.begun.Add(1) }

// EndBackground follows each BeginBackground.
func (b *Barrier) EndBackground() { b.ended.Add(1) }

// Pass reports whether a request has arrived by the end of the barrier, and returns as
// soon as it has. It is also true if the mount has gone, and its requests with it.
func (b *Barrier) Pass(arrived func() bool) bool {
	b.turn.Lock()
	defer b.turn.Unlock()
	for round := 0; !arrived(); round++ {
		ended := b.ended.Load()
		if !b.queue.RoundTrip() {
			return true
		}
		// The queue is read on several threads, and one may not yet have dispatched what it read.
		awaitIdleThreads(arrived)
		if b.begun.Load()-ended < b.busy || round == maxPolls {
			break
		}
		time.Sleep(pollInterval)
	}
	return arrived()
}

// awaitIdleThreads returns once this process's other threads are all asleep, or arrived is
// true. On a node that stays busy it gives up, after long enough for each thread to have run.
func awaitIdleThreads(arrived func() bool) {
	const looksInARow = 2 // work can pass from one thread to another during a single look
	for look, idle := 0, 0; look < maxPolls && idle < looksInARow && !arrived(); look++ {
		if proc.OtherThreadsAsleep() {
			idle++
			continue
		}
		idle = 0
		time.Sleep(pollInterval)
	}
}
