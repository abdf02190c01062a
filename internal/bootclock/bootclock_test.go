package bootclock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func kernelReading(t *testing.T) Time {
	var now unix.Timespec
	require.NoError(t, unix.ClockGettime(unix.CLOCK_BOOTTIME, &now))
	return Time{time.Duration(now.Nano() + stepped.Load())}
}

func TestNowIsTheKernelsBootClock(t *testing.T) {
	before, now, after := kernelReading(t), Now(), kernelReading(t)
	require.False(t, now.Before(before.Add(-maxJump)))
	require.False(t, now.After(after.Add(maxJump)))
	require.True(t, Time{}.Before(now))
}

func TestStepExpiresADeadline(t *testing.T) {
	deadline := Now().Add(time.Hour)
	require.True(t, Now().Before(deadline))
	Step(time.Hour)
	require.True(t, Now().After(deadline))
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}

func BenchmarkTimeNow(b *testing.B) {
	for b.Loop() {
		time.Now()
	}
}
