package wire

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdlePerPeer = 32
	// Only the dialer closes an idle connection. If the server did, a call could already
	// be on its way, and calls are never retried.
	maxIdleTime   = time.Minute
	sweepInterval = maxIdleTime / 4
)

// pool holds the dialed links that are between conversations.
type pool struct {
	mu   sync.Mutex
	idle map[string][]idleLink // by address, oldest first
}

type idleLink struct {
	*link
	since time.Time
}

// take returns a link to addr that is still open, or nil.
func (p *pool) take(addr string) *link {
	for {
		l := p.pop(addr)
		if l == nil || l.isIdle() {
			return l
		}
		l.Close()
	}
}

// pop takes the newest link, so that the extra links from a burst stay idle and expire.
func (p *pool) pop(addr string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	links := p.idle[addr]
	last := len(links) - 1
	if last < 0 {
		return nil
	}
	l := links[last].link
	p.idle[addr] = slices.Delete(links, last, last+1)
	return l
}

func (p *pool) put(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle[l.peer]) == maxIdlePerPeer {
		l.Close()
		return
	}
	p.idle[l.peer] = append(p.idle[l.peer], idleLink{l, time.Now()})
}

func (p *pool) expire(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for addr, links := range p.idle {
		for len(links) > 0 && now.Sub(links[0].since) >= maxIdleTime {
			links[0].Close()
			links = slices.Delete(links, 0, 1)
		}
		p.idle[addr] = links
		if len(links) == 0 {
			delete(p.idle, addr)
		}
	}
}
