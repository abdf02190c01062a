package harness

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// RetryEINTR repeats a system call for as long as signals interrupt it, as
// package os does. The Go runtime signals its own threads, to preempt them.
func RetryEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// CPUTime returns the processor time that a process has used. It reads the clock
// that clock_getcpuclockid(3) names, which is finer than the ticks in /proc.
func CPUTime(pid int) (time.Duration, error) {
	const schedulerClock = 2 // CPUCLOCK_SCHED
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}
