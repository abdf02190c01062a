package gossip

import (
	"cmp"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// maxDeparted bounds the departed nodes whose addresses are remembered.
const maxDeparted = 64

// memberTable turns memberlist's runs into nodes: it chooses one live run for each node.
type memberTable struct {
	self    block.NodeID
	changes *changeQueue

	mu   sync.RWMutex
	live map[block.NodeID]run
	// otherRuns holds each node's other runs that are not yet known to be dead. One of
	// them takes over when the live run dies. A run that seems older can be the real one:
	// its node's clock may have been set back, or the later run may be a copy, which the
	// master refuses.
	otherRuns map[block.NodeID][]run
	departed  []block.Node // oldest first
}

func newMemberTable(self run) *memberTable {
	return &memberTable{
		self:      self.ID,
		changes:   newChangeQueue(),
		live:      map[block.NodeID]run{self.ID: self},
		otherRuns: map[block.NodeID][]run{},
	}
}

// join records a run that memberlist reports as alive.
func (t *memberTable) join(arrived run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropOtherRun(arrived)
	current, known := t.live[arrived.ID]
	switch {
	case known && current.Run == arrived.Run:
		if arrived.ID != t.self && arrived.Moves >= current.Moves {
			t.setLive(arrived)
		}
	case arrived.ID == t.self || known && arrived.Started < current.Started:
		t.otherRuns[arrived.ID] = append(t.otherRuns[arrived.ID], arrived)
	default:
		if known && current.Addr != arrived.Addr { // a run whose address has been taken is certainly over
			t.otherRuns[arrived.ID] = append(t.otherRuns[arrived.ID], current)
		}
		t.setLive(arrived)
	}
}

func (t *memberTable) setLive(latest run) {
	t.live[latest.ID] = latest
	t.departed = slices.DeleteFunc(t.departed, func(n block.Node) bool { return n.ID == latest.ID })
	t.changes.add(change{latest.Node, true})
}

func (t *memberTable) dropOtherRun(gone run) {
	if left := slices.DeleteFunc(t.otherRuns[gone.ID], func(other run) bool { return other == gone }); len(left) > 0 {
		t.otherRuns[gone.ID] = left
	} else {
		delete(t.otherRuns, gone.ID)
	}
}

// runsOf lists all the runs of a node that may be alive.
func (t *memberTable) runsOf(id block.NodeID) []run {
	t.mu.RLock()
	defer t.mu.RUnlock()
	runs := slices.Clone(t.otherRuns[id])
	if current, known := t.live[id]; known {
		runs = append(runs, current)
	}
	return runs
}

// leave records a run that has left or died. Another run of its node may take its place.
func (t *memberTable) leave(departed run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := departed.ID
	t.dropOtherRun(departed)
	if id == t.self || t.live[id] != departed {
		return
	}
	if others := t.otherRuns[id]; len(others) > 0 {
		next := slices.MaxFunc(others, func(a, b run) int { return cmp.Compare(a.Started, b.Started) })
		t.dropOtherRun(next)
		t.setLive(next)
		return
	}
	t.markDeparted(departed)
}

func (t *memberTable) markDeparted(departed run) {
	delete(t.live, departed.ID)
	t.departed = append(t.departed, departed.Node)
	t.departed = t.departed[max(0, len(t.departed)-maxDeparted):]
	t.changes.add(change{departed.Node, false})
}

// moveSelf puts this node's run at a new address, and marks all other nodes as departed.
// The new memberlist will report those that are alive, but would never report the death of
// the rest.
func (t *memberTable) moveSelf(self run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.otherRuns)
	t.live[t.self] = self
	for id, other := range t.live {
		if id != t.self {
			t.markDeparted(other)
		}
	}
}

func (t *memberTable) selfRun() run {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.live[t.self]
}

func (t *memberTable) members() []block.Node {
	t.mu.RLock()
	defer t.mu.RUnlock()
	nodes := make([]block.Node, 0, len(t.live))
	for _, member := range t.live {
		nodes = append(nodes, member.Node)
	}
	slices.SortFunc(nodes, func(a, b block.Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

func (t *memberTable) member(id block.NodeID) (block.Node, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	member, ok := t.live[id]
	return member.Node, ok
}

func (t *memberTable) masters() (masters []block.Node) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, member := range t.live {
		if member.Master {
			masters = append(masters, member.Node)
		}
	}
	return masters
}

// addressOf finds a member by its name in memberlist.
func (t *memberTable) addressOf(name string) (string, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, member := range t.live {
		if member.name() == name {
			return member.Addr, true
		}
	}
	return "", false
}

// missingAddrs lists the seeds and last known addresses at which no member lives.
func (t *memberTable) missingAddrs(seeds []string) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	addrs := slices.Clone(seeds)
	for _, node := range t.departed {
		addrs = append(addrs, node.Addr)
	}
	for _, member := range t.live {
		addrs = slices.DeleteFunc(addrs, func(addr string) bool { return addr == member.Addr })
	}
	return addrs
}
