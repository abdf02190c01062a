package harness

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	ServeLauncher()
	m.Run()
}

var errNotYet = errors.New("not yet")

func TestPollerWaitsUntilItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passesAfter := func(delay time.Duration) func() error {
			start := time.Now()
			return func() error {
				if time.Since(start) < delay {
					return errNotYet
				}
				return nil
			}
		}
		poller := Poller{Timeout: time.Minute, Interval: time.Second}
		assert.NoError(t, poller.Until(passesAfter(time.Minute)))
		assert.ErrorIs(t, poller.Until(passesAfter(time.Hour)), errNotYet)
	})
}

func TestWithinGivesUpOnAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.ErrorIs(t, Within(time.Second, "a call", func() error { return errNotYet }), errNotYet)
		release := make(chan error)
		defer close(release)
		assert.EqualError(t, Within(time.Second, "a call", func() error { return <-release }), "a hang: a call took more than 1s")
	})
}

func TestInParallelMakesEachCallOnceUntilOneFails(t *testing.T) {
	made := make([]int, 7)
	count := func(n int) error {
		if made[n]++; n == 2 && made[n] == 2 {
			return errNotYet
		}
		return nil
	}
	require.NoError(t, InParallel(3, len(made), count))
	assert.ErrorIs(t, InParallel(1, len(made), count), errNotYet)
	assert.Equal(t, []int{2, 2, 2, 1, 1, 1, 1}, made)
}

func TestLauncherRunsCommandsFromAnotherProcess(t *testing.T) {
	launcher, err := StartLauncher(time.Minute)
	require.NoError(t, err)
	parent, err := launcher.Output("sh", "-c", "printf $PPID")
	require.NoError(t, err)
	assert.Regexp(t, `^\d+$`, string(parent))
	assert.NotEqual(t, fmt.Sprint(os.Getpid()), string(parent))
	assert.ErrorContains(t, launcher.Run("sh", "-c", "echo out; echo err >&2; exit 3"), "exit status 3\nout\nerr\n")
}
