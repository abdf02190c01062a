package device

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// Between these bounds, there are as many spare workers as the runtime has processors.
	minSpare, maxSpare = 2, 16
	// checkInterval is how often a lone worker is checked on. A request can wait for twice that behind another.
	checkInterval = time.Millisecond
	// interruptInterval is how often requests are interrupted once the mount has gone.
	interruptInterval = 10 * time.Millisecond
)

// handler reads and answers the requests of a mount.
type handler interface {
	// next waits for a request. It fails only once the mount has gone.
	next() (*request, error)
	// poll may wait a moment for a request, without sleeping, and leaves it for next.
	poll()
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
//
// The kernel wakes a sleeping reader for every request, even one that a polling worker takes. So a
// long sequence of one thread's requests has a lone worker, and another is started only if a
// request proves slow.
type workers struct {
	handler handler
	spare   int
	running sync.WaitGroup

	mu       sync.Mutex
	readers  int                 // the workers that are not answering a request
	underWay map[uint64]struct{} // the ids of the requests that are being answered
	sequence sequence
	check    *time.Timer // runs checkLoneWorker; nil while none is due
	progress bool        // the lone worker has begun a request since the last check
}

func newWorkers(h handler) *workers {
	spare := min(max(runtime.GOMAXPROCS(0), minSpare), maxSpare)
	return &workers{handler: h, spare: spare, underWay: map[uint64]struct{}{}}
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
		began := time.Now()
		w.begin(req.header)
		w.handler.answer(req)
		switch w.end(req.header, time.Since(began)) {
		case exit:
			return
		case pollAndRead:
			w.handler.poll()
		}
	}
}

func (w *workers) begin(req header) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.underWay[req.id] = struct{}{}
	w.sequence.add(req)
	switch w.readers--; {
	case w.readers > 0:
	case !w.sequence.isLong():
		w.addReaderLocked()
	case w.check == nil:
		w.check = time.AfterFunc(checkInterval, w.checkLoneWorker)
	default:
		w.progress = true
	}
}

func (w *workers) addReaderLocked() {
	w.readers++
	w.running.Go(w.work)
}

// checkLoneWorker starts another worker if the only one has been on one request since the last check.
func (w *workers) checkLoneWorker() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.progress {
		w.progress = false
		w.check.Reset(checkInterval)
		return
	}
	w.check = nil
	if w.readers == 0 && len(w.underWay) > 0 {
		w.sequence.reset()
		w.addReaderLocked()
	}
}

func (w *workers) end(req header, took time.Duration) step {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.underWay, req.id)
	w.sequence.noteDuration(req, took)
	if w.readers > w.spare || w.readers > 0 && w.sequence.isLong() {
		return exit
	}
	w.readers++
	if len(w.underWay) > 0 {
		return read
	}
	return pollAndRead
}

// interruptAll follows the end of the mount, after which the kernel interrupts nothing. It returns
// once no request is under way. One that begins later leaves a reader too, or has
// checkLoneWorker start one, which ends up here.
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
