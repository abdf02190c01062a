package master

import (
	"cmp"
	"slices"

	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/reports"
	"github.com/blockfs/blockfs/master/sessions"
)

// statusServer answers the calls that only look at the cluster. Package reports does the
// work that goes through every block.
type statusServer struct {
	*term
	sessions  *sessions.Table
	locations *locations.Table
	drains    *drains.Table
	needs     *repair.Table
	masters   *masterGroup
	reporter  *reports.Reporter
}

func (s *statusServer) status(caller sessions.Caller, req proto.StatusRequest) (proto.Status, error) {
	if err := s.awaitStage(caller, s.namesOpen); err != nil {
		return proto.Status{}, err
	}
	status := proto.Status{Cluster: s.endpoint.Cluster(), Masters: s.masters.describe()}
	status.Nodes, status.Away = s.nodes()
	status.Repairing, status.Surveying = s.repairs()
	for i := range status.Nodes {
		if node := &status.Nodes[i]; node.Master {
			member, _ := s.masters.memberOn(node.ID)
			node.Master, node.Candidate = member.Voter, !member.Voter && !node.Draining
		}
	}
	slices.SortFunc(status.Nodes, func(a, b proto.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(status.Masters, func(a, b proto.MasterStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(status.Away)

	census := s.reporter.LastCensus() // the monitoring page asks for an overview, and not for a census
	if req.Census {
		census = s.reporter.Census()
		status.Census = census
	}
	status.Warnings = reports.Warnings(status, census)
	return status, nil
}

// nodes describes the live nodes, and names those that are away.
func (s *statusServer) nodes() (live []proto.NodeStatus, away []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for session := range s.sessions.All() {
		id := session.Node.ID
		live = append(live, proto.NodeStatus{Node: session.Node, Load: session.Load, Copies: s.locations.CountOn(id), Draining: s.drains.Draining(id)})
	}
	away = []string{} // not null in JSON
	for id, name := range s.catalog.Nodes() {
		if s.sessions.Get(id) == nil {
			away = append(away, name)
		}
	}
	return live, away
}

// repairs counts the needs that may yet be met, and reports whether more may be about to be
// found. It asks that before and after it counts, so that a survey which ends or is asked for
// meanwhile cannot make the cluster look whole.
func (s *statusServer) repairs() (count int, surveying bool) {
	surveying = s.isSurveying()
	scan(s.term, s.needs.All(), func(n *repair.Need) bool {
		if !n.Stuck() {
			count++
		}
		return true
	})
	return count, surveying || s.isSurveying()
}

func (s *statusServer) isSurveying() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.needs.Surveying() || s.locations.NeedsSweep() || !s.tookOver.reached()
}

func (s *statusServer) audit(caller sessions.Caller, _ proto.None) (proto.Audit, error) {
	if err := s.awaitStage(caller, s.tookOver); err != nil {
		return proto.Audit{}, err
	}
	return s.reporter.Audit(), nil
}

func (s *statusServer) overview(caller sessions.Caller, _ proto.None) (proto.Overview, error) {
	if err := s.awaitStage(caller, s.tookOver); err != nil {
		return proto.Overview{}, err
	}
	return s.reporter.Overview()
}

func (s *statusServer) search(caller sessions.Caller, text string) (proto.SearchResult, error) {
	if err := s.awaitStage(caller, s.namesOpen); err != nil {
		return proto.SearchResult{}, err
	}
	return s.reporter.Search(text)
}
