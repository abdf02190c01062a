package master

import (
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// gossipView is what gossip has said of the other nodes. It outlasts terms, and is safe for
// concurrent use.
type gossipView struct {
	mu         sync.Mutex
	addresses  map[block.NodeID]string // the last that each had
	dead       map[block.NodeID]bool
	generation int64 // the latest generation of the catalog that any master has had
}

func newGossipView() *gossipView {
	return &gossipView{addresses: map[block.NodeID]string{}, dead: map[block.NodeID]bool{}}
}

func (g *gossipView) note(node block.Node, alive bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.addresses[node.ID], g.dead[node.ID] = node.Addr, !alive
	g.generation = max(g.generation, node.Generation)
}

// address returns a node's last address, even if gossip thinks it dead: gossip may
// be wrong.
func (g *gossipView) address(id block.NodeID) (string, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	addr, found := g.addresses[id]
	return addr, found
}

// isDead is false for a node that gossip has never mentioned.
func (g *gossipView) isDead(id block.NodeID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.dead[id]
}

func (g *gossipView) latestGeneration() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.generation
}
