package master

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/placement"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/sessions"
)

// maxPlansPerTick bounds how fast the nodes' queues of tasks grow.
const maxPlansPerTick = 4096

var errNoMemory = block.ErrNoSpace.Errorf("no other node has room for it in memory")

// repairer turns the needs that are due into tasks for nodes.
type repairer struct {
	*term
	sessions    *sessions.Table
	needs       *repair.Table
	replication *replication
	placer      *placer
	tasks       *repairTasks
}

// tick runs any survey that has been asked for, and then plans a task for each need that is due.
func (r *repairer) tick() {
	if !r.tookOver.reached() {
		return
	}
	r.survey()
	now, planned := time.Now(), 0
	scan(r.term, r.needs.All(), func(n *repair.Need) bool {
		if r.needs.IsDue(n, now) {
			r.planLocked(n)
			planned++
		}
		return planned < maxPlansPerTick
	})
}

// survey reviews every version, if that has been asked for. It takes mu for one at a time.
func (r *repairer) survey() {
	r.mu.Lock()
	delay, wanted := r.needs.BeginSurvey()
	r.mu.Unlock()
	if !wanted {
		return
	}
	for e := range r.catalog.Snapshot().Entries() {
		r.mu.Lock()
		r.replication.reviewLocked(e.Version.ID, delay)
		r.mu.Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.needs.EndSurvey()
}

func (r *repairer) planLocked(n *repair.Need) {
	e := r.replication.unbalancedLocked(n.Version)
	if e == nil {
		r.needs.Remove(n.Version)
		return
	}
	have, wanted := r.replication.replicasLocked(n.Version), r.replication.wantedLocked(e.Version)
	if len(have) < wanted {
		r.planAddLocked(n, e.Version, have)
	} else {
		r.planDropLocked(n, have, wanted)
	}
}

// planAddLocked asks the best node that has not failed in this round to make a replica.
func (r *repairer) planAddLocked(n *repair.Need, v block.Version, have []block.NodeID) {
	for {
		peers := r.placer.chooseLocked(proto.PlaceRequest{Level: v.Level, Have: have, Failed: n.Excluded(), Base: v.ID}).Nodes
		if len(peers) == 0 {
			n.Postpone(time.Now())
			return
		}
		// When memory is full, many versions are short of replicas. So a node is not called
		// for a version that it plainly has no room for.
		if s := r.sessions.Get(peers[0].ID); v.Level.Disk() || s.Load.Free.Memory+s.Load.Cached.Memory >= v.Size {
			r.tasks.assignLocked(s, repairTask{n, addReplica})
			return
		}
		n.Fail(peers[0].ID, errNoMemory)
	}
}

// planDropLocked takes the next step towards dropping an extra replica. Each replica that is
// to stay is checked first, in case the extra one is the only good one.
func (r *repairer) planDropLocked(n *repair.Need, have []block.NodeID, wanted int) {
	var candidates []placement.Candidate
	for _, node := range have {
		s := r.sessions.Get(node)
		candidates = append(candidates, placement.Candidate{Node: s.Node, Unreliable: s.Unreliable(), HasBytes: n.Verified(node)})
	}
	extra := have
	for _, stays := range placement.Choose(candidates, nil, wanted) {
		if slices.Contains(n.Excluded(), stays.ID) {
			n.Postpone(time.Now())
			return
		}
		if !n.Verified(stays.ID) {
			r.tasks.assignLocked(r.sessions.Get(stays.ID), repairTask{n, addReplica})
			return
		}
		extra = slices.DeleteFunc(extra, func(node block.NodeID) bool { return node == stays.ID })
	}
	if slices.Contains(n.Excluded(), extra[0]) {
		n.Postpone(time.Now())
		return
	}
	r.tasks.assignLocked(r.sessions.Get(extra[0]), repairTask{n, dropReplica})
}

// repairNow makes every need due now, without waiting for nodes that may only be restarting.
func (r *repairer) repairNow(caller sessions.Caller, _ proto.None) (proto.None, error) {
	if err := r.awaitStage(caller, r.tookOver); err != nil {
		return proto.None{}, err
	}
	if !scan(r.term, r.needs.All(), func(n *repair.Need) bool { n.Hurry(); return true }) {
		return proto.None{}, errNotLeader
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.needs.SurveyNow()
	return proto.None{}, nil
}
