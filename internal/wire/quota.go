package wire

import (
	"fmt"
	"net/netip"
	"sync"
)

const (
	// maxInbound bounds the connections that members have open to an endpoint, and
	// also their pipelined calls.
	maxInbound = 8192
	// maxFrameBytes bounds the memory for the frames that are being read from those
	// connections. A frame that fits its connection's buffer does not count.
	maxFrameBytes = 8 * MaxFrame
)

// quota limits a resource that members share. A request that does not fit is refused,
// never queued. One host gets at most three quarters, so that a host that is busy or has
// stopped leaves room for the rest.
type quota struct {
	what  string
	limit int

	mu     sync.Mutex
	used   int
	byHost map[netip.Addr]int
}

func newQuota(what string, limit int) *quota {
	return &quota{what: what, limit: limit, byHost: map[netip.Addr]int{}}
}

func (a *quota) hostLimit() int { return a.limit / 4 * 3 }

func (a *quota) take(host netip.Addr, n int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.byHost[host]+n > a.hostLimit():
		return fmt.Errorf("it is at its limit of %d %s from one host", a.hostLimit(), a.what)
	case a.used+n > a.limit:
		return fmt.Errorf("it is at its limit of %d %s", a.limit, a.what)
	}
	a.used += n
	a.byHost[host] += n
	return nil
}

func (a *quota) release(host netip.Addr, n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used -= n
	a.byHost[host] -= n
	if a.byHost[host] == 0 {
		delete(a.byHost, host)
	}
}
