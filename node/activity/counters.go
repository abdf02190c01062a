// Package activity counts what a node has done since it started, for its heartbeats,
// for status and for metrics. The counters are atomic, so there are no locks.
package activity

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/store"
)

// Place is where a reader found a block.
type Place uint8

// The places.
const (
	Memory Place = iota
	Disk
	Remote
	places
)

// Counters is the running form of a block.Activity.
type Counters struct {
	started                time.Time
	written                blockCounter
	hits                   [places]blockCounter
	sent, received, errors atomic.Int64
}

// New returns counters that start now.
func New() *Counters { return &Counters{started: time.Now()} }

// AddWritten counts a published version, by the bytes that are new in it.
func (c *Counters) AddWritten(bytes int64) { c.written.add(bytes) }

// AddHit counts a block that has been opened for reading.
func (c *Counters) AddHit(found Place, bytes int64) { c.hits[found].add(bytes) }

// AddSent counts bytes of blocks that go to a peer.
func (c *Counters) AddSent(bytes int64) { c.sent.Add(bytes) }

// AddReceived counts bytes of blocks that come from a peer.
func (c *Counters) AddReceived(bytes int64) { c.received.Add(bytes) }

// AddError counts a user's call that has failed.
func (c *Counters) AddError() { c.errors.Add(1) }

// Load describes the node now: these counters, its store and its process. It waits
// for neither a disk nor the master.
func (c *Counters) Load(s *store.Store) proto.Load {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return proto.Load{
		Usage: s.Usage(),
		Activity: block.Activity{
			Uptime:    time.Since(c.started).Seconds(),
			Written:   c.written.load(),
			Hits:      block.Hits{Memory: c.hits[Memory].load(), Disk: c.hits[Disk].load(), Remote: c.hits[Remote].load()},
			Evictions: s.Evicted(),
			Sent:      c.sent.Load(),
			Received:  c.received.Load(),
			Errors:    c.errors.Load(),
		},
		Goroutines:        runtime.NumGoroutine(),
		Heap:              heap[0].Value.Uint64(),
		Problems:          s.Problems(),
		DisksOutOfService: s.DisksOutOfService(),
	}
}

type blockCounter struct{ blocks, bytes atomic.Int64 }

func (c *blockCounter) add(bytes int64) {
	c.blocks.Add(1)
	c.bytes.Add(bytes)
}

func (c *blockCounter) load() block.Count {
	return block.Count{Blocks: c.blocks.Load(), Bytes: c.bytes.Load()}
}
