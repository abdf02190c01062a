package proto

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// StatusCall describes the cluster.
var StatusCall = SessionMethod[StatusRequest, Status]{Name: "master.status"}

// StatusRequest says how much a Status must have.
type StatusRequest struct {
	Census bool // count the blocks, which takes time in proportion to their number
}

// Status is the state of the cluster.
type Status struct {
	Cluster  block.ClusterID `json:"cluster"`
	Nodes    []NodeStatus    `json:"nodes"`
	Masters  []MasterStatus  `json:"masters"`
	Away     []string        `json:"away"` // names of nodes that are stopped or dead
	Warnings []string        `json:"warnings"`
	Census
	Repairing int  `json:"repairing"` // blocks that are waiting to gain or lose a replica
	Surveying bool `json:"-"`         // the leader is still looking for blocks to repair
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
type MasterStatus struct {
	Name   string `json:"name"`
	Leader bool   `json:"leader"`
	Voter  bool   `json:"voter"` // it has caught up with the leader, and votes
	Live   bool   `json:"live"`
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

// Census counts the blocks.
type Census struct {
	Blocks          int   `json:"blocks"`
	Bytes           int64 `json:"bytes"`
	Replicated      int   `json:"replicated"`       // at a level with several copies
	UnderReplicated int   `json:"under_replicated"` // fewer replicas than the level asks
	Lost            int   `json:"lost"`             // no live node has its latest bytes
}
