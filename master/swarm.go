package master

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// fanOut is how many nodes fetch a version from one before the next is sent
// elsewhere, however far.
const fanOut = 2

// fetcher is a node that is fetching all of a version. A version's fetchers form
// trees below its holders, each taking chunks from one that came before it.
type fetcher struct {
	session, upstream *session
}

// joinSwarm returns the node that the caller should fetch a version from, or nil
// if any holder will do.
func (m *Master) joinSwarm(s *session, id block.VersionID) (*block.Node, error) {
	m.leaveSwarmOf(s, id)
	fetchers := m.swarms[id]
	served := map[*session]int{}        // how many fetch from each
	below := map[*session]bool{s: true} // fetching from one of these would make a loop
	for _, f := range fetchers {
		served[f.upstream]++
		below[f.session] = below[f.upstream]
	}
	var best *session
	var lowest []int
	consider := func(other *session, replica bool) {
		// Replicas are spared, since they are what every newcomer falls back on.
		cost := []int{served[other] / fanOut, s.node.Distance(other.node), oneIf(replica), served[other]}
		if !below[other] && !other.suspected && (best == nil || slices.Compare(cost, lowest) < 0) {
			best, lowest = other, cost
		}
	}
	for holder := range m.holders.of(id) {
		consider(holder, holder.holdings[id].role == block.Replica)
	}
	for _, f := range fetchers {
		consider(f.session, false)
	}
	m.swarms[id] = append(fetchers, fetcher{s, best})
	if best == nil || len(fetchers) == 0 && m.holders.count(id) == m.replicasOf(id) {
		return nil, nil
	}
	return new(best.node), nil
}

func (m *Master) leaveSwarm(s *session, id block.VersionID) (proto.None, error) {
	m.leaveSwarmOf(s, id)
	return proto.None{}, nil
}

func (m *Master) leaveSwarmOf(s *session, id block.VersionID) {
	m.swarms[id] = slices.DeleteFunc(m.swarms[id], func(f fetcher) bool { return f.session == s })
	if len(m.swarms[id]) == 0 {
		delete(m.swarms, id)
	}
}

func (m *Master) leaveSwarms(s *session) {
	for id := range m.swarms {
		m.leaveSwarmOf(s, id)
	}
}
