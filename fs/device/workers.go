package device

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// pollTime is how long the device is polled after a reply. It allows for waking the
	// caller on another processor, and for a few quick system calls before its next request.
	pollTime = 60 * time.Microsecond
	// maxSkipped bounds the replies in a row that are followed by no poll, where polls fail.
	maxSkipped = 63
	// Between these bounds, there are as many spare workers as the runtime has processors.
	minSpare, maxSpare = 2, 16
	// interruptInterval is how often requests are interrupted once the mount has gone.
	interruptInterval = 10 * time.Millisecond
)

// handler reads and answers the requests of a mount.
type handler interface {
	// next waits for a request. It fails only once the mount has gone.
	next() (*request, error)
	// ready reports whether next would return at once.
	ready() bool
	answer(*request)
	// interrupt tells a request to give up. It misses one whose answer has only just begun.
	interrupt(id uint64)
}

// workers are the goroutines that serve a mount. Each answers the request that it has read, and
// another is started whenever none would be left to read, so a request that waits holds up no other.
//
// A program's next request usually follows a reply within microseconds. So the worker that has
// answered the only request under way polls for the next, and takes it before a sleeping worker
// could have woken. A mount that is idle, or is answering another request, does not poll.
type workers struct {
	handler  handler
	pollTime time.Duration // 0 where a poll would only keep the caller from the one processor
	spare    int
	running  sync.WaitGroup

	mu       sync.Mutex
	readers  int                 // the workers that are not answering a request
	underWay map[uint64]struct{} // the ids of the requests that are being answered
	polling  bool
	backoff  pollBackoff
}

func newWorkers(h handler) *workers {
	w := &workers{handler: h, spare: min(max(runtime.GOMAXPROCS(0), minSpare), maxSpare), underWay: map[uint64]struct{}{}}
	if runtime.NumCPU() > 1 {
		w.pollTime = pollTime
	}
	return w
}

// run returns once the mount has gone, and every request has been answered.
func (w *workers) run() {
	w.readers = 1
	w.work()
	w.running.Wait()
}

// step is what a worker does after it has answered a request.
type step uint8

const (
	read step = iota
	pollAndRead
	exit
)

// work is the life of one worker, which has been counted as a reader.
func (w *workers) work() {
	for {
		req, err := w.handler.next()
		if err != nil {
			w.interruptAll()
			return
		}
		w.begin(req.id)
		w.handler.answer(req)
		switch w.end(req.id) {
		case exit:
			return
		case pollAndRead:
			w.poll()
		}
	}
}

func (w *workers) begin(id uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.underWay[id] = struct{}{}
	if w.readers--; w.readers == 0 {
		w.readers++
		w.running.Go(w.work)
	}
}

func (w *workers) end(id uint64) step {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.underWay, id)
	if w.readers > w.spare {
		return exit
	}
	w.readers++
	if w.pollTime == 0 || len(w.underWay) > 0 || w.polling || !w.backoff.allows() {
		return read
	}
	w.polling = true
	return pollAndRead
}

func (w *workers) poll() {
	found := false
	for began := time.Now(); !found && time.Since(began) < w.pollTime; {
		found = w.handler.ready()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.polling = false
	w.backoff.record(found)
}

// interruptAll follows the end of the mount, after which the kernel interrupts nothing. It returns
// once no request is under way. One that begins later leaves a reader too, which ends up here.
func (w *workers) interruptAll() {
	w.mu.Lock()
	w.readers--
	w.mu.Unlock()
	for ids := w.idsUnderWay(); len(ids) > 0; ids = w.idsUnderWay() {
		for _, id := range ids {
			w.handler.interrupt(id)
		}
		time.Sleep(interruptInterval)
	}
}

func (w *workers) idsUnderWay() []uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.underWay))
}

// pollBackoff makes polls rare while they fail, as they do for a program that works between its
// requests, and on a busy machine. One failure alone costs no poll, since every burst ends in one.
type pollBackoff struct {
	skip    int // polls that are still to be left out
	penalty int // what the next failure sets skip to
}

func (b *pollBackoff) allows() bool {
	if b.skip == 0 {
		return true
	}
	b.skip--
	return false
}

func (b *pollBackoff) record(succeeded bool) {
	if succeeded {
		b.penalty = 0
	} else {
		b.skip, b.penalty = b.penalty, min(2*b.penalty+1, maxSkipped)
	}
}
