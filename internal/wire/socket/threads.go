package socket

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/busypoll"
)

// maxBusyWait is how long a message is awaited without sleeping. It allows for a call that waits for
// another, on a fast network.
const maxBusyWait = 300 * time.Microsecond

// Threads bounds the blocking reads of the connections that share it. Its zero value
// allows none.
type Threads struct {
	free atomic.Int32
	// pollerBusy is set when a goroutine may have been woken by the poller. The thread that
	// was polling then runs that goroutine, and no other takes its place.
	pollerBusy atomic.Bool
	busyPoller atomic.Pointer[busypoll.Poller]
}

// Reserve allows n more blocking reads at once. Each keeps one of the runtime's processors,
// so Reserve adds as many to GOMAXPROCS.
func (t *Threads) Reserve(n int) {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + n)
	t.free.Add(int32(n))
	t.busyPoller.Store(&busypoll.Poller{Limit: maxBusyWait, Yields: true})
}

func (t *Threads) acquire() bool {
	for {
		if free := t.free.Load(); free == 0 || t.free.CompareAndSwap(free, free-1) {
			return free > 0
		}
	}
}

func (t *Threads) release() { t.free.Add(1) }

func (t *Threads) notePolled() { t.pollerBusy.Store(true) }

func (t *Threads) wakePoller() {
	if t.pollerBusy.Swap(false) {
		go func() {}() // wakes an idle thread, which polls once it finds no other work
	}
}
