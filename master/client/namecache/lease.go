package namecache

import (
	"time"

	"github.com/blockfs/blockfs/internal/bootclock"
)

// LeaseID identifies the lease of one registration. A heartbeat's reply can arrive after
// its registration has ended, and must not renew the lease of the next.
type LeaseID uint64

// lease says how long the cache may be used. It is timed by the boot clock, which
// runs through a suspend.
type lease struct {
	id  LeaseID
	end bootclock.Time
	// latestEnd is the latest end that any lease has had. The kernel may use what it
	// was given until then, even after the cache has been emptied.
	latestEnd bootclock.Time
}

func (l *lease) hasEnded() bool { return bootclock.Now().After(l.end) }

// deadline returns the end of the lease on Go's clock, or the zero time if it has passed.
func (l *lease) deadline() time.Time {
	now := time.Now() // read first, so that a delay between the two readings shortens the lease
	if left := l.end.Sub(bootclock.Now()); left > 0 {
		return now.Add(left)
	}
	return time.Time{}
}

// NewLease empties the cache, and returns the id of a lease that starts at its first Renew.
func (c *Cache) NewLease() LeaseID {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reset()
	return c.lease.id
}

// Renew sets the end of a lease, unless it has been ended or replaced.
func (c *Cache) Renew(id LeaseID, end bootclock.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id != c.lease.id {
		return
	}
	c.lease.end = end
	if end.After(c.lease.latestEnd) {
		c.lease.latestEnd = end
	}
}

// EndLease ends a lease for good and empties the cache, unless that lease has already
// been ended or replaced.
func (c *Cache) EndLease(id LeaseID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id == c.lease.id {
		c.reset()
	}
}

// LeaseLeft returns how much longer the kernel may use anything that it was given
// from the cache. It is negative once that time has passed.
func (c *Cache) LeaseLeft() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lease.latestEnd.Sub(bootclock.Now())
}

// reset forgets everything, including the replies that are still on their way.
func (c *Cache) reset() {
	c.lease.id++
	c.lease.end = bootclock.Time{}
	for dir := range c.dirs {
		c.dropDir(dir)
	}
	clear(c.dropped) // the next registration ends every lease
	for f := range c.fills {
		f.allStale = true
	}
	c.pending.Revoked = true
}
