package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

var (
	// ErrEvicted is the error for a memory-only version that has no copy left, while a
	// draft of the next keeps its name. To a program the block is not found. It is not
	// block.ErrNotFound, which callers take to mean that the name has gone or changed.
	ErrEvicted = block.ErrIO.Errorf("the block was evicted, and its next version is still being written")

	errCopiesMoved = block.ErrIO.Errorf("the master lists copies that their nodes do not have")
	errHoldersAway = errors.New("its holders are away")
)

// holderList is the nodes that may have a version, and have not failed to serve it.
type holderList struct {
	nodes   []block.Node // nearest first
	isFresh bool         // they came from the master, and no read has succeeded since
	turn    int
}

// next takes turns among the holders that are equally near, to spread concurrent reads.
func (h *holderList) next(self block.Node) block.Node {
	equals := 1
	for equals < len(h.nodes) && self.Distance(h.nodes[equals]) == self.Distance(h.nodes[0]) {
		equals++
	}
	h.turn++
	return h.nodes[h.turn%equals]
}

// isDownToLast reports whether the read will fail if the next holder does.
func (h *holderList) isDownToLast() bool { return h.isFresh && len(h.nodes) == 1 }

func (h *holderList) remove(id block.NodeID) {
	h.nodes = slices.DeleteFunc(h.nodes, func(node block.Node) bool { return node.ID == id })
}

// nearestLive returns the live ones of some nodes, in the order of byDistance.
func nearestLive(cfg *Config, ids []block.NodeID) (nodes []block.Node) {
	for _, id := range ids {
		if node, alive := cfg.Peers.Member(id); alive {
			nodes = append(nodes, node)
		}
	}
	return byDistance(cfg.Self, nodes)
}

// byDistance leaves out this node, and orders the others: same host, same rack, then
// the rest, shuffled within each.
func byDistance(self block.Node, nodes []block.Node) []block.Node {
	nodes = slices.DeleteFunc(nodes, func(node block.Node) bool { return node.ID == self.ID })
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	slices.SortStableFunc(nodes, func(a, b block.Node) int { return cmp.Compare(self.Distance(a), self.Distance(b)) })
	return nodes
}

// findHolders asks the master for holders, when the pool has none left to try. It fails
// if there are none, or if the caller has just failed with all that the master had.
func (p *sourcePool) findHolders(ctx context.Context, failure error) error {
	if failure == nil || !p.hasFreshHolders() {
		nodes, err := p.locate(ctx)
		if err != nil {
			return err
		}
		nodes = byDistance(p.cfg.Self, nodes)
		p.setFreshHolders(nodes)
		if len(nodes) > 0 {
			return nil
		}
	}
	return p.explainNoHolder(ctx, failure)
}

func (p *sourcePool) hasFreshHolders() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holders.isFresh
}

func (p *sourcePool) setFreshHolders(nodes []block.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders.nodes, p.holders.isFresh = nodes, true
}

// locate returns the live nodes that the master lists for the version, this one included.
func (p *sourcePool) locate(ctx context.Context) (nodes []block.Node, _ error) {
	p.cfg.Locations.ReportWithoutOrders() // this node may have just lost the last copy
	locations, err := p.cfg.Locations.Locate(ctx, p.version.ID)
	for _, location := range locations {
		nodes = append(nodes, location.Node)
	}
	return nodes, err
}

// explainNoHolder says why no holder is left to try. It asks the master once more, since
// a version that has just been replaced or evicted looks the same as one that is lost.
func (p *sourcePool) explainNoHolder(ctx context.Context, failure error) error {
	listed, err := p.locate(ctx)
	switch {
	case err != nil:
		return err
	case len(listed) == 0 && !p.version.Level.Disk():
		return ErrEvicted
	case len(listed) > 0 && (failure == nil || errors.Is(failure, block.ErrNotFound)):
		return fmt.Errorf("no live node can serve version %s: %w", p.version.ID, errCopiesMoved)
	}
	return block.ErrIO.Errorf("no live node can serve version %s: %v", p.version.ID, cmp.Or(failure, errHoldersAway))
}

// explainLoss rewords the failure of a read in a version that is already open. Its file
// must not seem to be missing by then.
func explainLoss(id block.VersionID, err error) error {
	if errors.Is(err, block.ErrNotFound) || errors.Is(err, ErrEvicted) {
		return block.ErrIO.Errorf("version %s was removed, and the node that kept it for this reader is gone", id)
	}
	return err
}
