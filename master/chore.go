package master

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// A node is given its chores in batches of up to so many, or so many bytes.
	choresPerCall, bytesPerCall = 128, 64 << 20
	// A batch may take choreTimeout, and as long as its bytes need at slowestRepair.
	choreTimeout  = time.Minute
	slowestRepair = 1 << 20 // bytes a second
)

// chore is a node's task for one version: to have a good replica of it or, with
// trim, none. Each node has its own queue, so that a slow one holds up no other.
type chore struct {
	version block.VersionID
	trim    bool
}

func (m *Master) assign(s *session, c chore, n *need) {
	n.queued, s.chores = true, append(s.chores, c)
	if !s.working {
		s.working = true
		m.workers.Go(func() { m.doChores(s) })
	}
}

func (m *Master) doChores(s *session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(s.chores) > 0 && m.life.Err() == nil {
		if batch := m.nextBatch(s); len(batch) > 0 && batch[0].trim {
			m.trim(s, batch)
		} else if len(batch) > 0 {
			m.adopt(s, batch)
		} else {
			m.unlocked(runtime.Gosched)
		}
	}
	s.working = false
}

// nextBatch takes chores of one kind off a node's queue, and finishes those that
// are no longer needed.
func (m *Master) nextBatch(s *session) (batch []chore) {
	rest := max(len(s.chores)-scanSteps, 0) // are not looked at this time
	for size := int64(0); len(s.chores) > rest && len(batch) < choresPerCall && size < bytesPerCall; s.chores = s.chores[1:] {
		c := s.chores[0]
		if len(batch) > 0 && c.trim != batch[0].trim {
			break
		}
		if e := m.unbalanced(c.version); e == nil || s.life.Err() != nil || s.drain != nil || c.trim && !m.canSpare(s, e) {
			m.finishChore(c)
		} else {
			batch, size = append(batch, c), size+e.Version.Size
		}
	}
	return batch
}

// canSpare reports whether a version has enough sound replicas without a node's.
func (m *Master) canSpare(s *session, e *catalog.Entry) bool {
	sound := 0
	for _, node := range m.keepers(e.Version.ID) {
		sound += oneIf(node != s.node.ID && !m.sessions[node].doubted() && slices.Contains(m.needs[e.Version.ID].sound, node))
	}
	return sound >= e.Version.Level.Copies()
}

func (m *Master) finishChore(c chore) {
	m.needs[c.version].queued = false
	m.review(c.version, 0)
}

// adopt has a node make or check replicas. It needs m.mu, and gives it up
// meanwhile.
func (m *Master) adopt(s *session, batch []chore) {
	req, size := proto.AddReplicasRequest{Node: s.node.ID}, int64(0)
	for _, c := range batch {
		e := m.catalog.FileOf(c.version)
		if e == nil || e.Version.ID != c.version { // the catalog moves on without m.mu
			e = &catalog.Entry{}
		}
		req.Replicas = append(req.Replicas, proto.ReplicaRequest{
			Version: e.Version, RDD: block.RDDOf(e.Parent, e.Name), Pinned: m.catalog.Pinned(e.Ino), Holders: m.holderIDs(c.version),
		})
		size += e.Version.Size
	}
	var outcomes []proto.ReplicaResult
	var err error
	m.unlocked(func() {
		timeout := choreTimeout + time.Duration(size/slowestRepair)*time.Second
		outcomes, err = callNode(s.life, m.endpoint, s.node.Addr, proto.AddReplicasCall, timeout, req)
	})
	for i, c := range batch {
		failure, n := err, m.needs[c.version]
		if i < len(outcomes) && outcomes[i].Err != nil {
			failure = outcomes[i].Err
		}
		if failure != nil {
			n.failed, n.failure = append(n.failed, s.node.ID), fmt.Errorf("node %s: %w", s.node.Name, failure)
		} else {
			n.sound, n.stuck = append(n.sound, s.node.ID), false
		}
		m.finishChore(c)
	}
}

// trim has a node drop replicas. The master must not count on them from then on.
// The node reports the drops before it answers; if it does not answer, its epoch
// is ended, so that it reports everything again.
func (m *Master) trim(s *session, batch []chore) {
	req := proto.InEpoch[[]block.VersionID]{Epoch: s.epoch}
	for _, c := range batch {
		req.Body = append(req.Body, c.version)
	}
	var err error
	m.unlocked(func() { _, err = callNode(s.life, m.endpoint, s.node.Addr, proto.DropReplicasCall, choreTimeout, req) })
	if err != nil && s.epoch == req.Epoch {
		m.endEpoch(s)
	}
	for _, c := range batch {
		n := m.needs[c.version]
		n.failed, n.sound = append(n.failed, s.node.ID), slices.DeleteFunc(n.sound, func(id block.NodeID) bool { return id == s.node.ID })
		m.finishChore(c)
	}
}
