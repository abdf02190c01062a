// Package bootclock reads CLOCK_BOOTTIME. Go's monotonic clock stops while the
// machine is suspended, so a lease that is timed by it would still look valid after
// a suspend, when other machines have long counted it as expired.
package bootclock

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Time is a moment on this machine's boot clock. The zero Time is the boot, and so
// comes before every reading.
type Time struct{ sinceBoot time.Duration }

// maxJump is the longest suspend that Now may overlook.
const maxJump = 500 * time.Microsecond

// reading is what the wall clock, the monotonic clock and the boot clock said at
// one moment.
type reading struct {
	at        time.Time
	sinceBoot time.Duration
}

var (
	latest  atomic.Pointer[reading]
	stepped atomic.Int64 // the sum of all calls to Step
)

// Now reads the clock. From Go that takes a system call, which costs ten times as
// much as time.Now. But the three clocks run at one rate, and a suspend moves the
// wall clock away from the monotonic one. So Now asks the kernel only when those two
// have moved apart, and may therefore step back by a few microseconds.
func Now() Time {
	now, last := time.Now(), latest.Load()
	if last == nil || (time.Duration(now.UnixNano()-last.at.UnixNano())-now.Sub(last.at)).Abs() > maxJump {
		last = read()
		latest.Store(last)
	}
	return Time{last.sinceBoot + now.Sub(last.at) + time.Duration(stepped.Load())}
}

// read reads all three clocks. It starts again if the thread was held up in between.
func read() (r *reading) {
	const maxTries, maxSpread = 100, 20 * time.Microsecond
	for range maxTries {
		var boot unix.Timespec
		at := time.Now()
		if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot); err != nil {
			panic(fmt.Sprintf("cannot read CLOCK_BOOTTIME, which Linux has had since 2.6.39: %v", err))
		}
		r = (&reading{at, time.Duration(boot.Nano())})
		if time.Since(at) < maxSpread {
			break
		}
	}
	return r
}

// Since returns the time that has passed since t.
func Since(t Time) time.Duration { return Now().Sub(t) }

// Step moves the whole process's boot clock forward, and no other clock, as a
// suspend does. It is for tests.
func Step(d time.Duration) { stepped.Add(int64(d)) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return Time{t.sinceBoot + d} }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return t.sinceBoot - u.sinceBoot }

// Before reports whether t is earlier than u.
func (t Time) Before(u Time) bool { return t.sinceBoot < u.sinceBoot }

// After reports whether t is later than u.
func (t Time) After(u Time) bool { return t.sinceBoot > u.sinceBoot }

// IsZero reports whether t is the zero Time.
func (t Time) IsZero() bool { return t == Time{} }
