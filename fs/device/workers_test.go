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

// fakeMount is a handler whose listings wait until they are interrupted.
type fakeMount struct {
	queue       chan *request
	interrupted chan uint64
	lastID      uint64
	delay       time.Duration // after a listing is taken from the queue, and again before it can be interrupted
	releaseTime time.Duration

	answered, polled atomic.Int64
	readers          atomic.Int64 // workers that wait for a request
	waiting          atomic.Int64 // listings that have begun to wait
}

func (m *fakeMount) next() (*request, error) {
	m.readers.Add(1)
	defer m.readers.Add(-1)
	if req, ok := <-m.queue; ok {
		m.pauseIfListing(req)
		return req, nil
	}
	return nil, io.EOF
}

func (m *fakeMount) pauseIfListing(req *request) {
	if req.opcode == opReadDir {
		time.Sleep(m.delay)
	}
}

func (m *fakeMount) poll() { m.polled.Add(1) }

func (m *fakeMount) answer(req *request) {
	if m.pauseIfListing(req); req.opcode == opReadDir {
		m.waiting.Add(1)
		<-m.interrupted
	} else if req.isRelease() {
		time.Sleep(m.releaseTime)
	}
	m.answered.Add(1)
}

func (m *fakeMount) interrupt(id uint64) {
	if m.waiting.Load() > 0 {
		m.interrupted <- id
	}
}

// sendFrom returns once the request has been read, and the workers are all waiting.
func (m *fakeMount) sendFrom(thread, opcode uint32) {
	m.lastID++
	m.queue <- &request{header: header{opcode: opcode, id: m.lastID, thread: thread}}
	synctest.Wait()
}

// send returns a second after the request.
func (m *fakeMount) send(opcode uint32) {
	m.sendFrom(unknownThread, opcode)
	time.Sleep(time.Second)
}

const oneThread, otherThread = 7, 8

// sendSequence makes enough requests for all the workers but one to end.
func (m *fakeMount) sendSequence(thread uint32) {
	for range minSequence + maxSpare {
		m.sendFrom(thread, opGetXattr)
		time.Sleep(checkInterval / 3)
	}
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
			m.send(opReadDir)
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
		m.send(opReadDir)
	})
}

func TestALoneRequestIsFollowedByAPoll(t *testing.T) {
	withWorkers(t, func(t *testing.T, m *fakeMount) {
		m.send(opGetXattr)
		require.EqualValues(t, 1, m.polled.Load())
	})
}

func TestOnlyOneThreadsSequenceHasALoneWorker(t *testing.T) {
	withWorkers(t, func(t *testing.T, m *fakeMount) {
		for _, next := range []header{
			{thread: otherThread, opcode: opGetXattr},
			{thread: unknownThread, opcode: opGetXattr},
			{thread: oneThread, opcode: opRead},
			{thread: oneThread, opcode: opWrite},
		} {
			m.sendSequence(oneThread)
			m.sendFrom(unknownThread, opRelease)
			require.EqualValues(t, 1, m.readers.Load())
			m.sendFrom(next.thread, next.opcode)
			require.EqualValues(t, 2, m.readers.Load(), "%+v", next)
		}
		m.sendSequence(unknownThread)
		require.EqualValues(t, 2, m.readers.Load(), "these could come from any number of threads")
	})
}

func TestASlowReleaseEndsASequence(t *testing.T) {
	withWorkers(t, func(t *testing.T, m *fakeMount) {
		m.releaseTime = 2 * maxQuickRelease
		m.sendSequence(oneThread)
		m.sendFrom(unknownThread, opRelease)
		m.sendFrom(oneThread, opGetXattr)
		require.EqualValues(t, 2, m.readers.Load())
	})
}

func TestALoneWorkerThatWaitsHoldsUpOthersOnlyBriefly(t *testing.T) {
	for _, pause := range []time.Duration{0, checkInterval / 2, checkInterval, 3 * checkInterval / 2, time.Hour} {
		withWorkers(t, func(t *testing.T, m *fakeMount) {
			m.sendSequence(oneThread)
			time.Sleep(pause)
			m.sendFrom(oneThread, opReadDir)
			require.Zero(t, m.readers.Load())
			began := time.Now()
			m.sendFrom(otherThread, opGetXattr)
			require.LessOrEqual(t, time.Since(began), 2*checkInterval)
		})
	}
}

func TestTheEndOfTheMountInterruptsALoneWorker(t *testing.T) {
	withWorkers(t, func(_ *testing.T, m *fakeMount) {
		m.sendSequence(oneThread)
		m.sendFrom(oneThread, opReadDir)
	})
}
