package master

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blockfs/blockfs/master/proto"
)

func (m *Master) status(caller *session, query proto.StatusRequest) (proto.Status, error) {
	if err := m.awaitStage(caller, m.open); err != nil {
		return proto.Status{}, err
	}
	status := proto.Status{Cluster: m.endpoint.Cluster(), Away: []string{}, Repairing: m.repairing(), Surveying: m.surveying || m.survey != nil || len(m.departed) > 0 || !m.hasTakenOver()}
	names := m.catalog.Nodes()
	for _, s := range m.sessions {
		node := proto.NodeStatus{Node: s.node, Load: s.load, Copies: len(s.holdings), Draining: s.drain != nil}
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
		status.Masters = append(status.Masters, proto.MasterStatus{Name: names[id], Leader: id == m.self, Voter: member.Voter, Live: m.isLive(member)})
	}
	slices.SortFunc(status.Nodes, func(a, b proto.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(status.Masters, func(a, b proto.MasterStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(status.Away)
	replicated := m.overviews.last.Replicated // for a page, which has the census apart
	if query.Census {
		m.unlocked(func() { status.Census = m.count(m.catalog.Snapshot()).Census })
		replicated = status.Replicated
	}
	status.Warnings = warningsOf(status, replicated)
	return status, nil
}

func warningsOf(s proto.Status, replicated int) []string {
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
