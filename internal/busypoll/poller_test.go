package busypoll

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const limit = 50 * time.Microsecond

// wait is a poll for input that comes after some time, and that can be seen only every so often.
// It returns how long the poll took.
func (p *Poller) wait(due, every time.Duration) time.Duration {
	began := time.Now()
	p.poll(func() bool {
		time.Sleep(every)
		return time.Since(began) >= due
	})
	return time.Since(began)
}

func TestPollsBecomeRareUntilOneSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Poller{Limit: limit}
		skippedBefore := func(due time.Duration) (n int) {
			for {
				if took := p.wait(due, time.Microsecond); took > 0 {
					require.Equal(t, min(due, limit), took)
					return n
				}
				n++
			}
		}
		for _, want := range []int{0, 0, 1, 3, 7, 15, 31, maxSkipped, maxSkipped} {
			require.Equal(t, want, skippedBefore(time.Hour))
		}
		require.Equal(t, maxSkipped, skippedBefore(limit/2))
		require.Zero(t, skippedBefore(time.Hour))
		require.Zero(t, skippedBefore(time.Hour))
	})
}

func TestAPollThatEndsLateIsFollowedByAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Poller{Limit: limit}
		p.wait(0, limit+time.Millisecond)
		time.Sleep(pauseFactor*time.Millisecond - 1)
		require.Zero(t, p.wait(0, time.Microsecond))
		time.Sleep(time.Nanosecond)
		require.NotZero(t, p.wait(0, time.Microsecond))
	})
}

func TestOnlyOnePollRunsAtATime(t *testing.T) {
	polls, p := 0, &Poller{Limit: time.Hour}
	p.poll(func() bool {
		polls++
		p.poll(func() bool { polls++; return true })
		return true
	})
	new(Poller).poll(func() bool { polls++; return true })
	require.Equal(t, 1, polls)
}

func TestAwaitLeavesTheInputAndMakesNoGarbage(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	fd := int(r.Fd())
	brief := &Poller{Limit: limit, Yields: true}
	require.Zero(t, testing.AllocsPerRun(2, func() { brief.Await(fd) }))

	go func() { _, _ = w.WriteString("x") }()
	(&Poller{Limit: time.Hour}).Await(fd)
	n, err := r.Read(make([]byte, 2))
	require.NoError(t, err)
	require.Equal(t, 1, n)
}
