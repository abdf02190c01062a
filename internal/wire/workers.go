package wire

import (
	"sync"
	"sync/atomic"
)

// maxIdleWorkers bounds the goroutines that wait for another job.
const maxIdleWorkers = 256

// workers runs each job at once, on a goroutine that has no other. It reuses goroutines,
// since a new one would have to grow its stack all over again.
type workers struct {
	running *sync.WaitGroup
	stop    <-chan struct{} // ends the idle ones
	jobs    chan func()
	idle    atomic.Int32
}

func newWorkers(running *sync.WaitGroup, stop <-chan struct{}) *workers {
	return &workers{running: running, stop: stop, jobs: make(chan func())}
}

// run must be called by a goroutine that running counts.
func (w *workers) run(job func()) {
	select {
	case w.jobs <- job:
	default:
		w.running.Go(func() {
			for ; job != nil; job = w.next() {
				job()
			}
		})
	}
}

// next waits for a job, or returns nil if the worker should end.
func (w *workers) next() func() {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case job := <-w.jobs:
		return job
	case <-w.stop:
		return nil
	}
}
