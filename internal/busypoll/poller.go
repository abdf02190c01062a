// Package busypoll waits for a descriptor without sleeping, when its input is due in microseconds.
// To put a processor to sleep and wake it again takes longer than that, above all in a virtual machine.
//
// Polls become rare while they fail. So a process that is idle, has a slow peer or runs on a
// busy machine spends almost nothing on them.
package busypoll

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxSkipped bounds the waits in a row that have no poll, where polls fail.
	maxSkipped = 63
	// A poll that has lost its processor ends late, where a sleeper would have been woken in
	// time. The next poll comes only after pauseFactor times that delay.
	pauseFactor = 10
)

// Poller allows one poll at a time, for input of one kind. Its zero value allows none, and
// its fields must not change once it is in use.
type Poller struct {
	// Limit is how long a poll may last.
	Limit time.Duration
	// Yields has a poll let other threads run, in case the input must come from one of them.
	Yields bool

	mu          sync.Mutex
	polling     bool
	skip        int // waits that are still to have no poll
	penalty     int // what the next failure sets skip to
	pausedUntil time.Time
}

// Await returns once a descriptor can be read or the time is up, or at once if no poll is due.
// The caller then makes its blocking read in any case.
func (p *Poller) Await(fd int) {
	if runtime.NumCPU() == 1 { // the only processor is needed to produce the input
		return
	}
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	p.poll(func() bool {
		n, _ := unix.Poll(fds[:], 0)
		if n <= 0 && p.Yields {
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // always succeeds on Linux
		}
		return n > 0
	})
}

func (p *Poller) poll(ready func() bool) {
	if !p.begin() {
		return
	}
	deadline := time.Now().Add(p.Limit)
	for done := false; !done; {
		done = ready() || !time.Now().Before(deadline)
	}
	p.end(time.Since(deadline))
}

func (p *Poller) begin() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.Limit == 0 || p.polling || time.Now().Before(p.pausedUntil):
		return false
	case p.skip > 0:
		p.skip--
		return false
	}
	p.polling = true
	return true
}

// end takes the time since the poll's deadline. One failure alone costs no poll, since every burst
// of input ends in one.
func (p *Poller) end(overrun time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polling = false
	if overrun < 0 {
		p.penalty = 0
		return
	}
	p.skip, p.penalty = p.penalty, min(2*p.penalty+1, maxSkipped)
	p.pausedUntil = time.Now().Add(pauseFactor * overrun)
}
