package device

import (
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeMount is a handler whose reads wait until they are interrupted.
type fakeMount struct {
	queue       chan *request
	interrupted chan uint64
	answered    atomic.Int64
	polled      atomic.Int64
	lastID      uint64
	delay       time.Duration // after a read is taken from the queue, and again before it can be interrupted
	waiting     atomic.Int64  // reads that have begun to wait
}

func (m *fakeMount) next() (*request, error) {
	if req, ok := <-m.queue; ok {
		m.pauseIfRead(req)
		return req, nil
	}
	return nil, io.EOF
}

func (m *fakeMount) pauseIfRead(req *request) {
	if req.opcode == opRead {
		time.Sleep(m.delay)
	}
}

func (m *fakeMount) poll() { m.polled.Add(1) }

func (m *fakeMount) answer(req *request) {
	if m.pauseIfRead(req); req.opcode == opRead {
		m.waiting.Add(1)
		<-m.interrupted
	}
	m.answered.Add(1)
}

func (m *fakeMount) interrupt(id uint64) {
	if m.waiting.Load() > 0 {
		m.interrupted <- id
	}
}

// send returns a second after the request.
func (m *fakeMount) send(opcode uint32) {
	m.lastID++
	m.queue <- &request{opcode: opcode, id: m.lastID}
	time.Sleep(time.Second)
}

func withWorkers(t *testing.T, test func(*testing.T, *fakeMount)) {
	synctest.Test(t, func(t *testing.T) {
		m := &fakeMount{queue: make(chan *request), interrupted: make(chan uint64, 10000)}
		w := newWorkers(m)
		var running sync.WaitGroup
		running.Go(w.run)
		test(t, m)
		close(m.queue)
		running.Wait()
		require.EqualValues(t, m.lastID, m.answered.Load(), "the end of the mount interrupts every request")
	})
}

func TestRequestsThatWaitHoldUpNoOther(t *testing.T) {
	withWorkers(t, func(t *testing.T, m *fakeMount) {
		for range 3 * maxSpare {
			m.send(opRead)
		}
		m.send(opGetXattr)
		require.EqualValues(t, 1, m.answered.Load())
		require.Zero(t, m.polled.Load(), "other requests are under way")
	})
}

func TestARequestThatIsReadAsTheMountEndsIsInterrupted(t *testing.T) {
	withWorkers(t, func(_ *testing.T, m *fakeMount) {
		m.delay = time.Minute
		m.send(opGetXattr) // which leaves a second reader, to find the end
		m.send(opRead)
	})
}

func TestALoneRequestIsFollowedByAPoll(t *testing.T) {
	withWorkers(t, func(t *testing.T, m *fakeMount) {
		m.send(opGetXattr)
		require.EqualValues(t, 1, m.polled.Load())
	})
}
