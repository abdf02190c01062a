package write

import (
	"sync"
	"time"
)

// demand is a set of reasons to publish a draft that is still open.
type demand uint8

const (
	routine    demand = 1 << iota // the draft has been written, or the kernel may have written it
	lookedUp                      // another node has looked the file up
	syncedRead                    // another node is opening the file, which has synced bytes here
	turnWanted                    // another node is waiting to write the file
)

func (d demand) has(reason demand) bool { return d&reason != 0 }

// round is one occasion on which a draft meets all the demands that have gathered.
type round struct {
	demands demand
	due     time.Time
	done    chan struct{}
	err     error // set before done is closed
}

// endsWithin reports whether the round is over by a timeout.
func (r *round) endsWithin(timeout time.Duration) bool {
	select {
	case <-r.done:
		return true
	case <-time.After(timeout):
		return false
	}
}

// schedule times a draft's rounds. With no demand it has no timer running. Any goroutine may call
// request, which never waits. The other methods need Draft.mu, which is held through a round.
type schedule struct {
	start func() // is called when a round is due, and must not block

	mu            sync.Mutex
	timer         *time.Timer
	next, running *round
	notBefore     time.Time
	stopped       bool
}

// request returns a round that will meet a demand, and starts within a delay unless the schedule
// is paused. That can be the running one, since nothing is written or synced during a round.
func (s *schedule) request(wanted demand, delay time.Duration) *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil && wanted != routine && s.running.demands.has(wanted) {
		return s.running
	}
	due := time.Now().Add(delay)
	if wanted != turnWanted && due.Before(s.notBefore) {
		due = s.notBefore
	}
	if s.next == nil {
		s.next = &round{done: make(chan struct{})}
		if s.stopped {
			close(s.next.done)
		}
	}
	s.next.demands |= wanted
	if !s.stopped && (s.next.due.IsZero() || due.Before(s.next.due)) {
		s.next.due = due
		if s.timer == nil {
			s.timer = time.AfterFunc(time.Until(due), s.start)
		} else {
			s.timer.Reset(time.Until(due))
		}
	}
	return s.next
}

// run gives the demands of the round that is due, if there is one, to meet.
func (s *schedule) run(meet func(demand) error) {
	r := s.begin()
	if r == nil {
		return
	}
	r.err = meet(r.demands)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = nil
	close(r.done)
}

func (s *schedule) begin() *round {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || s.next == nil || time.Now().Before(s.next.due) {
		return nil
	}
	s.running, s.next = s.next, nil
	return s.running
}

// pause holds back the rounds that are requested from now on, but for another node's turn.
func (s *schedule) pause(length time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notBefore = time.Now().Add(length)
}

// stop ends the next round unmet, and so every later one.
func (s *schedule) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.next != nil && !s.stopped {
		close(s.next.done)
	}
	s.stopped = true
}
