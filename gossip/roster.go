package gossip

import (
	"cmp"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// maxLost bounds the departed nodes whose addresses are remembered.
const maxLost = 64

// roster turns memberlist's runs into nodes.
type roster struct {
	self    block.NodeID
	changes *changes

	mu   sync.RWMutex
	live map[block.NodeID]run
	// standby holds the other runs of each node that are not yet known to be dead, and
	// one takes over when the live run is. It may be the real one after all: its node's
	// clock may have been set back, or the later run may be a copy, which is then refused.
	standby map[block.NodeID][]run
	lost    []block.Node // oldest first
}

func newRoster(self run) *roster {
	return &roster{
		self:    self.ID,
		changes: newChanges(),
		live:    map[block.NodeID]run{self.ID: self},
		standby: map[block.NodeID][]run{},
	}
}

func (r *roster) arrive(arrived run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropStandby(arrived)
	current, known := r.live[arrived.ID]
	switch {
	case known && current.Run == arrived.Run:
		if arrived.ID != r.self && arrived.Moves >= current.Moves {
			r.admit(arrived)
		}
	case arrived.ID == r.self || known && arrived.Started < current.Started:
		r.standby[arrived.ID] = append(r.standby[arrived.ID], arrived)
	default:
		if known && current.Addr != arrived.Addr { // or else it is certainly over
			r.standby[arrived.ID] = append(r.standby[arrived.ID], current)
		}
		r.admit(arrived)
	}
}

func (r *roster) admit(latest run) {
	r.live[latest.ID] = latest
	r.lost = slices.DeleteFunc(r.lost, func(n block.Node) bool { return n.ID == latest.ID })
	r.changes.add(change{latest.Node, true})
}

func (r *roster) dropStandby(gone run) {
	if left := slices.DeleteFunc(r.standby[gone.ID], func(other run) bool { return other == gone }); len(left) > 0 {
		r.standby[gone.ID] = left
	} else {
		delete(r.standby, gone.ID)
	}
}

// runsOf lists all the runs of a node that may be alive.
func (r *roster) runsOf(id block.NodeID) []run {
	r.mu.RLock()
	defer r.mu.RUnlock()
	runs := slices.Clone(r.standby[id])
	if current, known := r.live[id]; known {
		runs = append(runs, current)
	}
	return runs
}

func (r *roster) depart(departed run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := departed.ID
	r.dropStandby(departed)
	if id == r.self || r.live[id] != departed {
		return
	}
	if others := r.standby[id]; len(others) > 0 {
		next := slices.MaxFunc(others, func(a, b run) int { return cmp.Compare(a.Started, b.Started) })
		r.dropStandby(next)
		r.admit(next)
		return
	}
	r.lose(departed)
}

func (r *roster) lose(departed run) {
	delete(r.live, departed.ID)
	r.lost = append(r.lost, departed.Node)
	r.lost = r.lost[max(0, len(r.lost)-maxLost):]
	r.changes.add(change{departed.Node, false})
}

// restart puts this node's run at a new address, and loses all the others. A new
// memberlist will report those that are alive, and knows nothing of the rest.
func (r *roster) restart(self run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.standby)
	r.live[r.self] = self
	for id, other := range r.live {
		if id != r.self {
			r.lose(other)
		}
	}
}

func (r *roster) selfRun() run {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.live[r.self]
}

func (r *roster) members() []block.Node {
	r.mu.RLock()
	defer r.mu.RUnlock()
	nodes := make([]block.Node, 0, len(r.live))
	for _, member := range r.live {
		nodes = append(nodes, member.Node)
	}
	slices.SortFunc(nodes, func(a, b block.Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

func (r *roster) member(id block.NodeID) (block.Node, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	member, ok := r.live[id]
	return member.Node, ok
}

func (r *roster) masters() (masters []block.Node) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, member := range r.live {
		if member.Master {
			masters = append(masters, member.Node)
		}
	}
	return masters
}

// addressOf finds a member by its name in memberlist.
func (r *roster) addressOf(name string) (string, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, member := range r.live {
		if member.name() == name {
			return member.Addr, true
		}
	}
	return "", false
}

// missing lists the seeds and last known addresses at which no member lives.
func (r *roster) missing(seeds []string) []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	addrs := slices.Clone(seeds)
	for _, node := range r.lost {
		addrs = append(addrs, node.Addr)
	}
	for _, member := range r.live {
		addrs = slices.DeleteFunc(addrs, func(addr string) bool { return addr == member.Addr })
	}
	return addrs
}
