package wire

import (
	"context"
	"sync"
	"time"
)

// maxLoneCalls is how many calls of pipelined methods get connections of their own to one
// peer, before the rest share one. A lone call is quicker that way, since no other goroutine
// has to write or read for it.
const maxLoneCalls = 2

// pipelineTable decides which calls are pipelined, and has each peer's current pipeline.
type pipelineTable struct {
	start func(addr string) *pipeline

	mu        sync.Mutex
	loneCalls map[string]int // by address
	pipelines map[string]*pipeline
}

func newPipelineTable(start func(addr string) *pipeline) *pipelineTable {
	return &pipelineTable{start: start, loneCalls: map[string]int{}, pipelines: map[string]*pipeline{}}
}

// choose returns the pipeline for a call. If it returns nil, the call goes alone, and must
// end with endLoneCall.
func (t *pipelineTable) choose(addr string) *pipeline {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.loneCalls[addr] < maxLoneCalls {
		t.loneCalls[addr]++
		return nil
	}
	if p := t.pipelines[addr]; p == nil || p.isRetired() {
		t.pipelines[addr] = t.start(addr)
	}
	return t.pipelines[addr]
}

func (t *pipelineTable) endLoneCall(addr string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.loneCalls[addr]--; t.loneCalls[addr] == 0 {
		delete(t.loneCalls, addr)
	}
}

func (t *pipelineTable) expire(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for addr, p := range t.pipelines {
		if p.isIdleSince(now.Add(-maxIdleTime)) {
			p.retire()
			delete(t.pipelines, addr)
		}
	}
}

// startPipeline returns a pipeline at once, and dials in the background. If the endpoint
// is closed, the pipeline is retired.
func (e *Endpoint) startPipeline(addr string) *pipeline {
	ctx, stop := context.WithCancel(e.ctx)
	p := newPipeline(addr, stop)
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.closed {
		p.retire()
	} else {
		e.running.Go(func() { p.run(ctx, e) })
	}
	return p
}
