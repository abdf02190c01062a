package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// A holder that is slow is left for the next. The last that the master still
	// thinks alive gets more time.
	firstTryTimeout = 2 * time.Second
	lastTryTimeout  = 10 * time.Second
)

// holders reads a version's chunks from the nodes that have it, nearest first,
// moving on from each that fails.
type holders struct {
	node    *Node
	version block.Version

	mu       sync.Mutex
	nodes    []block.Node // yet to fail, nearest first
	relisted bool         // from the master, with no success since
	upstream *block.Node
	turn     int
	idle     []*source // each keeps the version on its holder
	busy     int
	returned sync.Cond
}

func (n *Node) holdersOf(v block.Version, hints []block.NodeID) *holders {
	h := &holders{node: n, version: v, nodes: n.nearest(hints)}
	h.returned.L = &h.mu
	return h
}

// nearest returns the live ones of some other nodes, by locality.
func (n *Node) nearest(ids []block.NodeID) (nodes []block.Node) {
	for _, id := range ids {
		if node, alive := n.gossip.Member(id); alive {
			nodes = append(nodes, node)
		}
	}
	return byLocality(n.self, nodes)
}

// byLocality orders other nodes by host, rack and the rest, shuffled within each.
func byLocality(self block.Node, nodes []block.Node) []block.Node {
	nodes = slices.DeleteFunc(nodes, func(node block.Node) bool { return node.ID == self.ID })
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	slices.SortStableFunc(nodes, func(a, b block.Node) int { return cmp.Compare(self.Distance(a), self.Distance(b)) })
	return nodes
}

// read delivers count chunks from first on, in order, each checked. With hold,
// a holder keeps the version until release. It fails with block.ErrNotFound if
// the version is gone for good.
func (h *holders) read(ctx context.Context, first, count int, hold bool, deliver func(chunk int, data []byte)) error {
	end := first + count
	return h.use(ctx, hold, func(src *source) error {
		return src.read(first, end-first, hold, func(chunk int, data []byte) {
			deliver(chunk, data)
			first++
		})
	})
}

// hold has a holder keep the version until release.
func (h *holders) hold(ctx context.Context) error { return h.read(ctx, 0, 0, true, nil) }

// use tries one source after another.
func (h *holders) use(ctx context.Context, hold bool, step func(*source) error) error {
	var failure error
	for {
		if h.node.life.Err() != nil && failure != nil {
			return failure
		}
		src, err := h.next(ctx, failure)
		if err != nil {
			return err
		}
		if failure = src.try(ctx, step); failure == nil {
			h.succeeded(src, hold)
			return nil
		}
		if h.failed(src, failure); errors.Is(failure, block.ErrInterrupted) {
			return failure
		}
	}
}

// prefer has chunks come from one node, which may itself be fetching, until it fails.
func (h *holders) prefer(upstream block.Node) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.upstream = &upstream
}

// next returns a source that nobody else is using.
func (h *holders) next(ctx context.Context, failure error) (*source, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.upstream != nil {
		h.busy++
		if i := slices.IndexFunc(h.idle, func(src *source) bool { return src.relay }); i >= 0 {
			src := h.idle[i]
			h.idle = slices.Delete(h.idle, i, i+1)
			return src, nil
		}
		src := h.sourceAt(*h.upstream, 2*firstTryTimeout)
		src.relay = true
		return src, nil
	}
	for len(h.idle) == 0 {
		switch src, err := h.newSource(ctx, failure); {
		case err == nil:
			h.idle = append(h.idle, src)
		case h.busy == 0:
			return nil, err
		default: // one in use may be keeping a version that can no longer be opened
			h.returned.Wait()
		}
	}
	src := h.idle[len(h.idle)-1]
	h.idle = h.idle[:len(h.idle)-1]
	h.busy++
	return src, nil
}

func (h *holders) newSource(ctx context.Context, failure error) (*source, error) {
	if len(h.nodes) == 0 && (!h.relisted || failure == nil) {
		if err := h.relist(ctx); err != nil {
			return nil, err
		}
	}
	if len(h.nodes) == 0 {
		return nil, h.whyNone(ctx, failure)
	}
	// Concurrent reads spread over the holders that are equally near.
	self, equals := h.node.self, 1
	for equals < len(h.nodes) && self.Distance(h.nodes[equals]) == self.Distance(h.nodes[0]) {
		equals++
	}
	h.turn++
	timeout := firstTryTimeout
	if h.relisted && len(h.nodes) == 1 {
		timeout = lastTryTimeout
	}
	return h.sourceAt(h.nodes[h.turn%equals], timeout), nil
}

// whyNone explains why no holder is left to try. It asks the master once more, since a
// version that has just been replaced or evicted looks the same.
func (h *holders) whyNone(ctx context.Context, failure error) error {
	h.node.master.ReportCopies()
	locations, err := h.node.master.Locate(ctx, h.version.ID)
	switch {
	case err != nil:
		return err
	case len(locations) == 0 && !h.version.Level.Disk():
		return ErrEvicted
	case len(locations) > 0 && (failure == nil || errors.Is(failure, block.ErrNotFound)):
		return fmt.Errorf("no live node can serve version %s: %w", h.version.ID, errCopiesMoved)
	}
	return block.ErrIO.Errorf("no live node can serve version %s: %v", h.version.ID, cmp.Or(failure, errNoCopy))
}

var (
	// ErrEvicted is the error for a memory-only version that has no copy left, while a
	// draft of the next keeps its name. To a program the block is not found. It is not
	// block.ErrNotFound, which callers take to mean that the name has gone or changed.
	ErrEvicted = block.ErrIO.Errorf("the block was evicted, and its next version is still being written")

	errCopiesMoved = block.ErrIO.Errorf("the master lists copies that their nodes do not have")
	errNoCopy      = errors.New("its holders are away")
)

func (h *holders) relist(ctx context.Context) error {
	h.node.master.ReportCopies() // this node may have just lost the last copy
	locations, err := h.node.master.Locate(ctx, h.version.ID)
	if err != nil {
		return err
	}
	for _, location := range locations {
		h.nodes = append(h.nodes, location.Node)
	}
	h.nodes, h.relisted = byLocality(h.node.self, h.nodes), true
	return nil
}

func (h *holders) succeeded(src *source, hold bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.relisted = false
	h.busy--
	h.returned.Broadcast()
	if hold {
		h.idle = append(h.idle, src)
	} else {
		src.release()
	}
}

func (h *holders) failed(src *source, failure error) {
	src.abandon()
	if errors.Is(failure, block.ErrCorrupt) {
		h.node.challenge(src.holder, h.version)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy--
	h.returned.Broadcast()
	if src.relay {
		h.upstream = nil
	}
	h.nodes = slices.DeleteFunc(h.nodes, func(node block.Node) bool { return node.ID == src.holder.ID })
	if errors.Is(failure, block.ErrNotFound) {
		return // it has dropped its copy, but still keeps it for the other sources
	}
	h.idle = slices.DeleteFunc(h.idle, func(other *source) bool {
		if other.holder.ID == src.holder.ID {
			other.abandon()
		}
		return other.holder.ID == src.holder.ID
	})
}

// release lets the holders drop the version.
func (h *holders) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, src := range h.idle {
		src.release()
	}
	h.idle = nil
}
