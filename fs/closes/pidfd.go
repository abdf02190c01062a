package closes

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/proc"
)

const noPidfd = -1

// pidfdCache keeps a pidfd for the last process that began a put. One process often makes
// thousands of puts, and to find it in /proc and open a pidfd is a twentieth of a small one.
// The system calls that are made under its lock never wait.
type pidfdCache struct {
	mu      sync.Mutex
	process proc.Thread // or proc.Unknown, if there is no pidfd yet
	pidfd   int
}

// covers reports whether a thread belongs to the cached process.
func (c *pidfdCache) covers(thread proc.Thread) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isAlive() && thread.BelongsTo(c.process)
}

// isAlive asks by the pidfd, since another process may have been given the same id. It needs c.mu.
func (c *pidfdCache) isAlive() bool {
	return c.process != proc.Unknown && proc.TargetExists(unix.PidfdSendSignal(c.pidfd, 0, nil, 0))
}

// open returns a pidfd that the caller must close, or noPidfd.
func (c *pidfdCache) open(process proc.Thread) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != process || !c.isAlive() {
		pidfd, err := unix.PidfdOpen(int(process), 0)
		if err != nil {
			return noPidfd
		}
		if c.process != proc.Unknown {
			_ = unix.Close(c.pidfd)
		}
		c.process, c.pidfd = process, pidfd
	}
	duplicate, err := unix.FcntlInt(uintptr(c.pidfd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return noPidfd
	}
	return duplicate
}
