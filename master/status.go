package master

import (
	"cmp"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// Status is the state of the cluster.
type Status struct {
	Cluster block.ClusterID `json:"cluster"`
	Nodes   []NodeStatus    `json:"nodes"`
	Away    []string        `json:"away"` // names of nodes that are stopped or dead
	Census
}

// NodeStatus is the state of a live node.
type NodeStatus struct {
	block.Node
	Load
	Copies int `json:"copies"`
}

// Census counts the blocks.
type Census struct {
	Blocks          int   `json:"blocks"`
	Bytes           int64 `json:"bytes"`
	UnderReplicated int   `json:"under_replicated"` // fewer replicas than the level asks
	Lost            int   `json:"lost"`             // no copy on a live node
}

type statusQuery struct {
	Census bool // takes time in proportion to the blocks
}

func (m *Master) status(_ *session, query statusQuery) (Status, error) {
	status := Status{Cluster: m.endpoint.Cluster(), Away: []string{}}
	for _, s := range m.sessions {
		status.Nodes = append(status.Nodes, NodeStatus{s.node, s.load, s.copies})
	}
	for id, name := range m.catalog.Nodes() {
		if m.sessions[id] == nil {
			status.Away = append(status.Away, name)
		}
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(status.Away)
	if query.Census {
		m.unlocked(func() { status.Census = m.census() })
	}
	return status, nil
}

func (m *Master) census() Census {
	var census Census
	for e := range m.catalog.Snapshot().Entries() {
		if e.Version.ID == 0 {
			continue
		}
		census.Blocks++
		census.Bytes += e.Version.Length()
		switch copies, replicas := m.count(e.Version.ID); {
		case replicas >= e.Version.Level.Copies():
		case m.catalog.FileOf(e.Version.ID) == nil: // removed since the snapshot
		case copies == 0:
			census.Lost++
		default:
			census.UnderReplicated++
		}
	}
	return census
}

func (m *Master) count(id block.VersionID) (copies, replicas int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.holders[id]), m.replicasOf(id)
}
