package client

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
)

// hungAfter is how long a sample of the load may take before the disks count as hung.
const hungAfter = time.Second

// loadSampler measures the node's load on a goroutine of its own, because that takes
// system calls on its disks, which may hang. Each caller chooses how long to wait.
type loadSampler struct {
	measure func() proto.Load
	stopped <-chan struct{}
	wanted  chan struct{} // asks run for a sample

	mu    sync.Mutex
	last  proto.Load
	began time.Time     // when the sample under way began; zero if there is none
	next  chan struct{} // closed when the next sample to begin has ended
}

// newLoadSampler takes the first sample before it returns.
func newLoadSampler(measure func() proto.Load, stopped <-chan struct{}) *loadSampler {
	return &loadSampler{measure: measure, stopped: stopped, wanted: make(chan struct{}, 1), last: measure(), next: make(chan struct{})}
}

// run takes the samples, until stopped is closed.
func (s *loadSampler) run() {
	for {
		select {
		case <-s.stopped:
			return
		case <-s.wanted:
			done := s.begin()
			s.finish(s.measure())
			close(done)
		}
	}
}

func (s *loadSampler) begin() (done chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	done = s.next
	s.began, s.next = time.Now(), make(chan struct{})
	return done
}

func (s *loadSampler) finish(load proto.Load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last, s.began = load, time.Time{}
}

// refresh asks for a new sample, and waits for it until the timeout. It does not wait
// at all behind a sample that has already taken longer than that.
func (s *loadSampler) refresh(timeout time.Duration) {
	s.mu.Lock()
	done, busyFor := s.next, s.busyFor()
	s.mu.Unlock()
	task.Offer(s.wanted, struct{}{})
	if busyFor > timeout {
		return
	}
	select {
	case <-done:
	case <-s.stopped:
	case <-time.After(timeout):
	}
}

// latest returns the last sample. If the next is overdue, it adds that to the problems.
func (s *loadSampler) latest() (load proto.Load, hung bool) {
	s.mu.Lock()
	load, busyFor := s.last, s.busyFor()
	s.mu.Unlock()
	if hung = busyFor > hungAfter; hung {
		load.Problems = append(slices.Clip(load.Problems), fmt.Sprintf("a disk has not answered for %s", busyFor.Round(time.Second)))
	}
	return load, hung
}

// busyFor returns how long the sample under way has taken, or 0. It needs s.mu.
func (s *loadSampler) busyFor() time.Duration {
	if s.began.IsZero() {
		return 0
	}
	return time.Since(s.began)
}
