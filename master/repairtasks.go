package master

import (
	"fmt"
	"runtime"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/sessions"
)

// A node is given its tasks in batches of up to so many, or so many bytes.
const tasksPerCall, bytesPerCall = 128, 64 << 20

// repairAction is what a repairTask asks of a node.
type repairAction uint8

const (
	addReplica  repairAction = iota // fetch a replica or check the one that it has, and sync that
	dropReplica                     // delete its replica
)

// repairTask is one step that some node takes for a need.
type repairTask struct {
	need   *repair.Need
	action repairAction
}

// repairTasks has nodes carry out their tasks, and records how each went.
type repairTasks struct {
	*term
	sessions    *sessions.Table
	locations   *locations.Table
	drains      *drains.Table
	epochs      *epochEnder
	replication *replication

	queues nodeQueues[repairTask]
}

// repairBatch is some of a node's tasks with the same action, for one call.
type repairBatch struct {
	action   repairAction
	needs    []*repair.Need
	replicas []proto.ReplicaRequest // one for each need, if the action is addReplica
	bytes    int64
	epoch    proto.Epoch // the node's, when the tasks were found to be still needed
}

func (t *repairTasks) assignLocked(s *sessions.Session, task repairTask) {
	task.need.Assign()
	if t.queues.push(s, task) {
		t.spawn(func() { t.work(s) })
	}
}

// work goes through one node's queue.
func (t *repairTasks) work(s *sessions.Session) {
	for !t.over() {
		switch batch, more := t.nextBatch(s); {
		case !more:
			return
		case len(batch.needs) == 0:
			runtime.Gosched()
		case batch.action == dropReplica:
			t.drop(s, batch)
		default:
			t.add(s, batch)
		}
	}
}

// nextBatch takes tasks off a node's queue, and finishes those that are no longer needed. It
// looks at no more than scanBatch of them, so a batch may be empty although there are more.
func (t *repairTasks) nextBatch(s *sessions.Session) (batch repairBatch, more bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues.stopIfEmpty(s) {
		return batch, false
	}
	batch.epoch = s.Epoch()
	for range min(len(t.queues[s]), scanBatch) {
		task := t.queues[s][0]
		if len(batch.needs) == tasksPerCall || batch.bytes >= bytesPerCall || len(batch.needs) > 0 && task.action != batch.action {
			break
		}
		t.queues.pop(s, 1)
		e := t.replication.unbalancedLocked(task.need.Version)
		if e == nil || s.Ended() || t.drains.Draining(s.Node.ID) || task.action == dropReplica && !t.canSpareLocked(s, task.need, e.Version) {
			t.finishLocked(task.need)
			continue
		}
		batch.action, batch.needs, batch.bytes = task.action, append(batch.needs, task.need), batch.bytes+e.Version.Size
		if task.action == addReplica {
			batch.replicas = append(batch.replicas, t.requestLocked(e))
		}
	}
	return batch, true
}

// canSpareLocked reports whether a version has enough replicas that have just been checked,
// without the one on a node.
func (t *repairTasks) canSpareLocked(s *sessions.Session, n *repair.Need, v block.Version) bool {
	checked := 0
	for _, node := range t.replication.replicasLocked(v.ID) {
		if node != s.Node.ID && !t.sessions.Get(node).Unreliable() && n.Verified(node) {
			checked++
		}
	}
	return checked >= v.Level.Replicas()
}

func (t *repairTasks) requestLocked(e *catalog.Entry) proto.ReplicaRequest {
	return proto.ReplicaRequest{
		Version: e.Version, RDD: block.RDDOf(e.Parent, e.Name), Pinned: t.catalog.Pinned(e.Ino), Holders: t.locations.Holders(e.Version.ID),
	}
}

func (t *repairTasks) finishLocked(n *repair.Need) {
	n.Unassign()
	t.replication.reviewLocked(n.Version, 0)
}

// add has a node make or check replicas. The node reports them before it answers.
func (t *repairTasks) add(s *sessions.Session, batch repairBatch) {
	req := proto.AddReplicasRequest{Node: s.Node.ID, Replicas: batch.replicas}
	results, err := callNode(t.endpoint, s, proto.AddReplicasCall, diskTimeout(batch.bytes), req)
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, n := range batch.needs {
		failure := err
		if i < len(results) && results[i].Err != nil {
			failure = results[i].Err
		}
		if failure != nil {
			n.Fail(s.Node.ID, fmt.Errorf("node %s: %w", s.Node.Name, failure))
		} else {
			n.Verify(s.Node.ID)
		}
		t.finishLocked(n)
	}
}

// drop has a node delete replicas, and the leader must not count on those from then on. The
// node reports the deletions before it answers. If it does not answer, its epoch is ended,
// so that it reports everything again.
func (t *repairTasks) drop(s *sessions.Session, batch repairBatch) {
	req := proto.InEpoch[[]block.VersionID]{Epoch: batch.epoch}
	for _, n := range batch.needs {
		req.Body = append(req.Body, n.Version)
	}
	_, err := callNode(t.endpoint, s, proto.DropReplicasCall, diskTimeout(0), req)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && s.Epoch() == batch.epoch {
		t.epochs.endLocked(s)
	}
	for _, n := range batch.needs {
		n.Dropped(s.Node.ID)
		t.finishLocked(n)
	}
}
