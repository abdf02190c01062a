// Package task runs background work that ends with its owner, and waits for work
// on behalf of a caller who may be interrupted.
//
// A Group's lock is a leaf: no work runs under it.
package task

import (
	"context"
	"sync"
	"time"
)

// Group is a set of goroutines that are stopped, and waited for, together.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // orders Go against Stop, so that Wait misses no goroutine
	running sync.WaitGroup
}

// NewGroup returns a group that runs until Stop.
func NewGroup() *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{ctx: ctx, cancel: cancel}
}

// Context returns a context that ends at Stop.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs work in a goroutine. After Stop it does nothing.
func (g *Group) Go(work func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() == nil {
		g.running.Go(work)
	}
}

// Every runs work at intervals, one run at a time, until Stop. The first run comes
// after one interval.
func (g *Group) Every(interval time.Duration, work func()) {
	g.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-g.ctx.Done():
				return
			case <-ticks:
				work()
			}
		}
	})
}

// Stop ends the group's context, without waiting. It may be called more than once.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Wait returns once all of the group's goroutines have. It must follow Stop.
func (g *Group) Wait() { g.running.Wait() }
