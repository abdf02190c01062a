package master

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// A node syncs up to syncsAtOnce replicas together, which lets its filesystem
	// commit them as one. The catalog hears of up to syncsPerBatch in one operation.
	syncsAtOnce, syncsPerBatch = 8, 256
)

// syncAttempt is one request to every replica of a version to sync it.
type syncAttempt struct {
	replacement *replacement
	version     block.Version
	verify      bool // each replica is first checked against its checksums

	unanswered int
	synced     bool       // by some holder
	failedOn   *session   // some holder that failed, but may still have a good replica
	lacking    []*session // holders whose replica is bad or missing
	done       chan struct{}
}

// startSync queues an attempt with each of some nodes. It needs m.mu.
func (m *Master) startSync(r *replacement, e *catalog.Entry, holders []*session) {
	r.attempt = &syncAttempt{
		replacement: r, version: e.Version, verify: r.mayBeTorn(),
		unanswered: len(holders), done: make(chan struct{}),
	}
	for _, s := range holders {
		queue, working := m.replacements.queues[s]
		m.replacements.queues[s] = append(queue, r.attempt)
		if !working {
			m.workers.Go(func() { m.syncQueued(s) })
		}
	}
}

// syncQueued works through a node's queue. Each node has its own, so that a slow one
// holds up only the files that it has a replica of.
func (m *Master) syncQueued(s *session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.replacements.queues[s]) > 0 {
		queue := m.replacements.queues[s]
		batch := queue[:min(len(queue), syncsPerBatch)]
		m.replacements.queues[s] = queue[len(batch):]
		var outcomes []error
		node := s.node
		m.unlocked(func() { outcomes = m.syncOn(s, node, batch) })
		var finished []*syncAttempt
		for i, a := range batch {
			if a.answer(s, outcomes[i]); a.unanswered == 0 {
				finished = append(finished, a)
			}
		}
		if i := slices.IndexFunc(batch, func(a *syncAttempt) bool { return a.failedOn == s }); i >= 0 && s.life.Err() == nil {
			m.log.Warn("a node cannot sync a file's new version, so the old one may be kept for longer", "node", node.Name, "version", batch[i].version.ID, "error", outcomes[i])
		}
		m.finishSyncs(finished)
	}
	delete(m.replacements.queues, s)
}

func (m *Master) syncOn(s *session, node block.Node, batch []*syncAttempt) []error {
	outcomes := make([]error, len(batch))
	var calls errgroup.Group
	calls.SetLimit(syncsAtOnce)
	for i, a := range batch {
		calls.Go(func() error {
			v := a.version
			timeout := choreTimeout + time.Duration(v.Size/slowestRepair)*time.Second
			if a.verify {
				_, outcomes[i] = callNode(s.life, m.endpoint, node.Addr, proto.VerifyReplicaCall, timeout, v)
			}
			if outcomes[i] == nil {
				_, outcomes[i] = callNode(s.life, m.endpoint, node.Addr, proto.SyncReplicaCall, timeout, block.Version{ID: v.ID, Size: v.Size})
			}
			return nil
		})
	}
	_ = calls.Wait() // the failures are in outcomes
	return outcomes
}

func (a *syncAttempt) answer(from *session, err error) {
	a.unanswered--
	switch {
	case from.ended: // another run of the node may have answered, with a replica that nobody checked
	case err == nil:
		a.synced = true
	case errors.Is(err, block.ErrNotFound), errors.Is(err, block.ErrCorrupt):
		a.lacking = append(a.lacking, from)
	default:
		a.failedOn = from
	}
}

// finishSyncs acts on attempts that every holder has answered. It needs m.mu, and
// gives it up meanwhile.
func (m *Master) finishSyncs(attempts []*syncAttempt) {
	var synced []block.VersionID
	for _, a := range attempts {
		if a.synced {
			synced = append(synced, a.version.ID)
		}
	}
	if len(synced) > 0 {
		m.confirmSync(catalog.ConfirmSync{Versions: synced})
	}
	for _, a := range attempts {
		r := a.replacement
		if r.failedOn = nil; !a.synced {
			r.failedOn, r.failedAt = a.failedOn, time.Now()
			m.revertIfLost(r, a.version.ID, a.lacking)
		}
		r.attempt = nil
		m.carryOver(r, a.version.ID)
		close(a.done)
	}
}

// carryOver follows a sync. If the synced version has become the file's fallback,
// what is known of the current version goes to that fallback's record.
func (m *Master) carryOver(r *replacement, synced block.VersionID) {
	if f, e := m.catalog.FallbackWith(synced); e != nil && f.Entry.Version.ID == synced {
		if next := m.replacementOf(e); next != nil && next.version != e.Version.ID {
			next.version, next.holders = r.version, r.holders
		}
	}
}

// confirmSync needs m.mu, and gives it up meanwhile. After a failure the files keep
// their fallbacks, and are tried again.
func (m *Master) confirmSync(op catalog.ConfirmSync) {
	_ = m.apply(nil, &catalog.Op{ConfirmSync: &op})
}

// versionBeingSynced returns a file's version if an attempt is under way for it, or 0.
func (m *Master) versionBeingSynced(e *catalog.Entry) block.VersionID {
	if r := m.replacementOf(e); r != nil && r.attempt != nil && r.attempt.version.ID == e.Version.ID {
		return e.Version.ID
	}
	return 0
}

func (m *Master) replicaHolders(id block.VersionID) []*session {
	return slices.DeleteFunc(slices.Collect(m.holders.of(id)), func(s *session) bool { return s.holdings[id].role != block.Replica })
}
