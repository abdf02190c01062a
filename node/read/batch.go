package read

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// MaxBatchedSize is the largest version in a batch. Larger ones come sooner one by one.
	MaxBatchedSize = 16 << 10
	// MaxBatchLength bounds the versions in a batch, so that all fit in a block.Buffer.
	MaxBatchLength = 1 + maxNeighbours
	maxNeighbours  = 48

	// The batcher forgets all that it has once it has more than this, or after batchExpiry
	// without a miss or a new batch.
	maxUnreadBlocks, maxUnreadBytes = 4 << 10, 32 << 20
	batchExpiry                     = 2 * time.Second

	// Each read earns creditPerRead, and each neighbour that is fetched costs one. Credit
	// starts below zero, so that a program that reads only a few blocks causes no batch.
	creditPerRead, initialCredit = 2, -8
)

// batcher reads small remote blocks ahead. A program that reads one after another
// mostly goes on to their neighbours: the blocks that were written around the same time.
// So those come in one call with a block that it asks for, and wait here. They count as no copy.
type batcher struct {
	cfg       *Config
	expiry    *time.Timer
	refilling atomic.Bool // a batch is on its way, ahead of the reader

	mu          sync.Mutex
	unread      map[block.VersionID][]byte // checked
	unreadBytes int
	credit      int // how many neighbours may be fetched
}

func newBatcher(cfg *Config) *batcher {
	b := &batcher{cfg: cfg, unread: map[block.VersionID][]byte{}, credit: initialCredit}
	b.expiry = time.AfterFunc(batchExpiry, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.unread, b.unreadBytes, b.credit = map[block.VersionID][]byte{}, 0, initialCredit
	})
	return b
}

// source returns a small version from an earlier batch or a new one. It reports false
// for a version that is better fetched alone.
func (b *batcher) source(view proto.View) (Source, bool) {
	if view.Version.Size > MaxBatchedSize {
		return nil, false
	}
	data, credit := b.take(view.Version.ID)
	switch {
	case data == nil && credit > 0:
		data = b.readWithNeighbours(view, credit, view.Version)
	case credit == maxNeighbours && !b.refilling.Swap(true):
		b.cfg.Tasks.Go(func() {
			defer b.refilling.Store(false)
			b.readWithNeighbours(view, credit)
		})
	}
	if data == nil {
		return nil, false
	}
	return memorySource(data), true
}

// readWithNeighbours fetches some versions along with a block's neighbours. It returns
// the block's own bytes if they were among those and are good, and keeps the others'.
func (b *batcher) readWithNeighbours(view proto.View, credit int, versions ...block.Version) (own []byte) {
	holders := nearestLive(b.cfg, view.Holders)
	if len(holders) == 0 || holders[0].Host == b.cfg.Self.Host {
		return nil
	}
	for _, other := range b.cfg.Names.Neighbours(view.Entry) {
		if len(versions) <= credit && b.isWorthReading(other, holders[0].ID) {
			versions = append(versions, other.Version)
		}
	}
	defer b.spendCredit(len(versions))
	if len(versions) == 0 {
		return nil
	}
	var size int64
	for _, v := range versions {
		size += v.Size
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	rest := buffer[:size]
	if b.cfg.Peers.ReadBatch(holders[0], versions, rest) != nil {
		return nil // the fetch tries its other sources, and reports any failure
	}
	for _, v := range versions {
		data := bytes.Clone(rest[:v.Size])
		switch rest = rest[v.Size:]; {
		case block.SumOf(data) != v.Sums.At(0): // the holder may only have dropped it
		case v.ID == view.Version.ID:
			own = data
		default:
			b.add(v.ID, data)
		}
	}
	return own
}

func (b *batcher) isWorthReading(neighbour proto.View, holder block.NodeID) bool {
	v := neighbour.Version
	return v.Size > 0 && v.Size <= MaxBatchedSize && slices.Contains(neighbour.Holders, holder) &&
		!b.has(v.ID) && b.cfg.Store.State(v.ID).Tiers == 0
}

// take counts a read. It removes and returns the version's bytes, or nil, and returns the credit.
func (b *batcher) take(id block.VersionID) (data []byte, credit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.credit = min(b.credit+creditPerRead, maxNeighbours)
	data = b.unread[id]
	delete(b.unread, id)
	b.unreadBytes -= len(data)
	if data == nil {
		b.expiry.Reset(batchExpiry)
	}
	return data, b.credit
}

func (b *batcher) has(id block.VersionID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unread[id] != nil
}

func (b *batcher) add(id block.VersionID, data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unreadBytes > maxUnreadBytes || len(b.unread) > maxUnreadBlocks {
		b.unread, b.unreadBytes = map[block.VersionID][]byte{}, 0
	}
	b.unreadBytes += len(data) - len(b.unread[id])
	b.unread[id] = data
	b.expiry.Reset(batchExpiry)
}

// spendCredit pays for a search for neighbours, even one that found few.
func (b *batcher) spendCredit(fetched int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.credit -= max(fetched-1, b.credit/2)
}

// memorySource is a version that came in a batch, and has been checked.
type memorySource []byte

func (memorySource) Request(_, _ int64, _ bool) error { return nil }
func (memorySource) Release()                         {}
func (memorySource) Abort()                           {}

func (m memorySource) ReadChunk(p []byte, offset int64) error { return m.ReadPart(p, offset) }

func (m memorySource) ReadPart(p []byte, offset int64) error {
	copy(p, m[offset:])
	return nil
}
