// Package placement ranks nodes as places for a version's replicas. It has no state.
package placement

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// Candidate is a node that could hold a replica.
type Candidate struct {
	Node       block.Node
	Unreliable bool // it may be dead, or its disk may be
	Full       bool // it has little room left
	HasBytes   bool // it has some of the bytes already
}

// Choose picks up to n candidates. Each is as far as it can be from the nodes that have
// a replica and from those picked before it, so that one failure takes as few replicas
// as possible. A tie goes to the earlier candidate. Choose overwrites candidates.
func Choose(candidates []Candidate, have []block.Node, n int) []block.Node {
	var chosen []block.Node
	for len(chosen) < n && len(candidates) > 0 {
		best, lowest := 0, candidates[0].cost(have)
		for i, c := range candidates {
			if cost := c.cost(have); slices.Compare(cost[:], lowest[:]) < 0 {
				best, lowest = i, cost
			}
		}
		chosen, have = append(chosen, candidates[best].Node), append(have, candidates[best].Node)
		candidates = slices.Delete(candidates, best, best+1)
	}
	return chosen
}

// cost lists what speaks against a candidate, most important first.
func (c Candidate) cost(have []block.Node) [5]int {
	var sameRack, sameHost int
	for _, other := range have {
		sameRack += oneIf(other.Rack == c.Node.Rack)
		sameHost += oneIf(other.Host == c.Node.Host)
	}
	return [...]int{oneIf(c.Unreliable), sameRack, sameHost, oneIf(c.Full), oneIf(!c.HasBytes)}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
