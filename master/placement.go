package master

import (
	"math/rand/v2"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// lowDisk is the free space below which a node is a last resort.
const lowDisk = 64 << 20

func (m *Master) place(s *session, p proto.PlaceRequest) (proto.PlaceReply, error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return proto.PlaceReply{}, err
	}
	if peers := m.peersFor(p); len(p.Have)+len(peers.Nodes) >= p.Level.Copies() {
		return peers, nil
	}
	err := m.awaitStage(s, m.takenOver) // there may be more nodes than have reported
	return m.peersFor(p), err
}

// peersFor chooses among the nodes that are registered now.
func (m *Master) peersFor(p proto.PlaceRequest) proto.PlaceReply {
	var peers proto.PlaceReply
	var have []block.Node
	var candidates []candidate
	for id, s := range m.sessions {
		switch {
		case slices.Contains(p.Have, id):
			have = append(have, s.node)
		case s.drain != nil:
		case slices.Contains(p.Failed, id):
			peers.FailedAlive = append(peers.FailedAlive, id)
		default:
			full := p.Level.Disk() && s.load.Free.Disk < lowDisk
			candidates = append(candidates, candidate{s.node, s.doubted() || s.hung, full, s.holds(p.Base)})
		}
	}
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	peers.Nodes = choose(candidates, have, p.Level.Copies()-len(p.Have))
	return peers
}

type candidate struct {
	node                   block.Node
	doubted, full, hasBase bool
}

// choose picks up to n candidates, each as far as can be from the replicas
// before it, so that one failure takes as few as possible.
func choose(candidates []candidate, have []block.Node, n int) []block.Node {
	var chosen []block.Node
	for len(chosen) < n && len(candidates) > 0 {
		best, lowest := 0, candidates[0].cost(have)
		for i, c := range candidates {
			if cost := c.cost(have); slices.Compare(cost[:], lowest[:]) < 0 {
				best, lowest = i, cost
			}
		}
		chosen, have = append(chosen, candidates[best].node), append(have, candidates[best].node)
		candidates = slices.Delete(candidates, best, best+1)
	}
	return chosen
}

// cost lists what speaks against a candidate, weightiest first.
func (c candidate) cost(have []block.Node) [5]int {
	var sameRack, sameHost int
	for _, other := range have {
		sameRack += oneIf(other.Rack == c.node.Rack)
		sameHost += oneIf(other.Host == c.node.Host)
	}
	return [...]int{oneIf(c.doubted), sameRack, sameHost, oneIf(c.full), oneIf(!c.hasBase)}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
