package master

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// Status is the state of the cluster.
type Status struct {
	Cluster  block.ClusterID `json:"cluster"`
	Nodes    []NodeStatus    `json:"nodes"`
	Masters  []MasterStatus  `json:"masters"`
	Away     []string        `json:"away"` // names of nodes that are stopped or dead
	Warnings []string        `json:"warnings"`
	Census
	Repairing int  `json:"repairing"` // blocks that are waiting to gain or lose a replica
	Surveying bool `json:"-"`         // more may be about to be found
}

// NodeStatus is the state of a live node. Its Master field is set only once it votes.
type NodeStatus struct {
	block.Node
	Load
	Copies    int  `json:"copies"`
	Draining  bool `json:"draining"`
	Candidate bool `json:"candidate"` // it was started as a master, and has no vote yet
}

// MasterStatus is the state of one of the masters.
type MasterStatus struct { //nolint:revive // beside NodeStatus
	Name   string `json:"name"`
	Leader bool   `json:"leader"`
	Voter  bool   `json:"voter"` // it has caught up
	Live   bool   `json:"live"`
}

type statusQuery struct {
	Census bool // takes time in proportion to the blocks
}

func (m *Master) status(caller *session, query statusQuery) (Status, error) {
	if err := m.awaitStage(caller, m.open); err != nil {
		return Status{}, err
	}
	status := Status{Cluster: m.endpoint.Cluster(), Away: []string{}, Repairing: m.repairing(), Surveying: m.surveying || m.survey != nil || len(m.departed) > 0 || !m.hasTakenOver()}
	names := m.catalog.Nodes()
	for _, s := range m.sessions {
		node := NodeStatus{Node: s.node, Load: s.load, Copies: len(s.holdings), Draining: s.drain != nil}
		if node.Master && countVoters(m.memberships(node.ID)) == 0 {
			node.Master, node.Candidate = false, !node.Draining
		}
		status.Nodes = append(status.Nodes, node)
	}
	for id, name := range names {
		if m.sessions[id] == nil {
			status.Away = append(status.Away, name)
		}
	}
	for _, member := range m.term.Members() {
		id := member.ID.Node()
		status.Masters = append(status.Masters, MasterStatus{names[id], id == m.self, member.Voter, m.isLive(member)})
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(status.Masters, func(a, b MasterStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(status.Away)
	replicated := m.overviews.last.Replicated // for a page, which has the census apart
	if query.Census {
		m.unlocked(func() { status.Census = m.count(m.catalog.Snapshot()).Census })
		replicated = status.Replicated
	}
	status.Warnings = status.warnings(replicated)
	return status, nil
}

// RoleOf says in a few words what a node is to the cluster. It is a master once it votes.
func (s Status) RoleOf(n NodeStatus) string {
	role := "node"
	switch {
	case n.Master && len(s.Masters) > 1 && s.masterNamed(n.Name).Leader:
		role = "master, leading"
	case n.Master:
		role = "master"
	case n.Candidate:
		role = "node, not yet voting"
	}
	if n.Draining {
		role += ", draining"
	}
	return role
}

// RoleOfAway is RoleOf for a node that is away.
func (s Status) RoleOfAway(name string) string {
	if master := s.masterNamed(name); master.Voter && !master.Live {
		return "master, away"
	}
	return "away"
}

// masterNamed returns the zero value for a node that is not one of the masters.
func (s Status) masterNamed(name string) MasterStatus {
	if i := slices.IndexFunc(s.Masters, func(m MasterStatus) bool { return m.Name == name }); i >= 0 {
		return s.Masters[i]
	}
	return MasterStatus{}
}

func (s Status) warnings(replicated int) []string {
	warnings := []string{}
	var voters, live int
	for _, master := range s.Masters {
		voters, live = voters+oneIf(master.Voter), live+oneIf(master.Voter && master.Live)
	}
	switch {
	case voters == 1 && replicated > 0:
		warnings = append(warnings, "replicated blocks depend on one master, which alone has their names: start two more nodes with --master")
	case voters == 2:
		warnings = append(warnings, "with two masters, the loss of either stops the cluster: start a third node with --master")
	case voters > 2 && live-1 <= voters/2:
		warnings = append(warnings, fmt.Sprintf("%d of %d masters are live, and the loss of one more stops the cluster", live, voters))
	}
	for _, node := range s.Nodes {
		if node.Candidate {
			warnings = append(warnings, "node "+node.Name+" does not count as a master until it has caught up with the leader")
		}
		for _, problem := range node.Problems {
			warnings = append(warnings, "node "+node.Name+": "+problem)
		}
	}
	return warnings
}
