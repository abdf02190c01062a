package master

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/replacements"
	"github.com/blockfs/blockfs/master/sessions"
)

// A node syncs up to syncsAtOnce replicas together, which lets its filesystem commit them
// as one. The catalog hears of up to syncsPerBatch in one operation.
const syncsAtOnce, syncsPerBatch = 8, 256

// replicaSyncer has the new versions of replaced files synced, and then drops their fallbacks. If a
// version turns out to be lost, it passes the file to reverter. See package replacements.
type replicaSyncer struct {
	*term
	sessions     *sessions.Table
	claims       *claims.Table
	locations    *locations.Table
	replacements *replacements.Table
	observer     *observer
	changer      *changer
	reverter     *reverter

	queues syncQueues
}

type syncQueues = nodeQueues[*replacements.Attempt]

// urgency says whether a caller is waiting for a replacement.
type urgency uint8

const (
	routine urgency = iota
	urgent
)

// tick takes the steps that are due.
func (s *replicaSyncer) tick() {
	if !s.tookOver.reached() {
		return
	}
	var due []*replacements.Replacement
	now := time.Now()
	scan(s.term, s.replacements.All(), func(r *replacements.Replacement) bool {
		if r.IsDue(now) {
			due = append(due, r)
		}
		return true
	})
	for _, r := range due {
		if s.over() {
			return
		}
		s.advance(r, routine)
	}
}

// advance takes the next step for a replacement, unless one is under way. That is usually to
// start an attempt to sync it, which advance does not wait for.
func (s *replicaSyncer) advance(r *replacements.Replacement, how urgency) {
	switch e := s.startAttempt(r); {
	case e == nil:
	case e.Version.ID != 0:
		s.reverter.revertIfLost(r, e.Version.ID, nil)
	case how == urgent || !s.isClaimed(e.Ino):
		// The file took the name before its first close, and has no bytes to sync.
		s.confirm(catalog.ConfirmSync{Unwritten: []block.Ino{e.Ino}})
	}
}

// startAttempt queues an attempt with every node that has a replica of a file's version. If
// the file needs a step but has no replica, it returns the file, and otherwise nil.
func (s *replicaSyncer) startAttempt(r *replacements.Replacement) (withoutReplicas *catalog.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Attempt() != nil {
		return nil
	}
	f, e := s.catalog.FallbackWith(r.Fallback)
	if e == nil || f.Entry.Version.ID != r.Fallback {
		s.replacements.Remove(r)
		return nil
	}
	r.Postpone(time.Now())
	holders := s.replicaHoldersLocked(e.Version.ID)
	if len(holders) == 0 {
		return e
	}
	attempt := r.StartAttempt(e.Version, len(holders))
	for _, holder := range holders {
		if s.queues.push(holder, attempt) {
			s.spawn(func() { s.work(holder) })
		}
	}
	return nil
}

func (s *replicaSyncer) isClaimed(file block.Ino) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claims.Claimed(file)
}

func (s *replicaSyncer) replicaHoldersLocked(id block.VersionID) (holders []*sessions.Session) {
	for c := range s.locations.Of(id) {
		if c.Role == block.Replica {
			holders = append(holders, s.sessions.Get(c.Node))
		}
	}
	return holders
}

// work goes through one node's queue, a batch at a time.
func (s *replicaSyncer) work(holder *sessions.Session) {
	for {
		s.mu.Lock()
		if s.queues.stopIfEmpty(holder) {
			s.mu.Unlock()
			return
		}
		batch := s.queues.pop(holder, syncsPerBatch)
		s.mu.Unlock()

		outcomes := s.syncOn(holder, batch)

		var answered []*replacements.Attempt // by all their holders
		s.mu.Lock()
		for i, a := range batch {
			if a.Answer(holder, outcomes[i]) {
				answered = append(answered, a)
			}
		}
		failed := slices.IndexFunc(batch, func(a *replacements.Attempt) bool { return a.FailedOn(holder) })
		s.mu.Unlock()
		if failed >= 0 && !holder.Ended() {
			s.log.Warn("a node cannot sync a file's new version, so the old one may be kept for longer",
				"node", holder.Node.Name, "version", batch[failed].Version.ID, "error", outcomes[failed])
		}
		s.finish(answered)
	}
}

// syncOn has a node sync its replicas for some attempts, and returns the outcome of each.
func (s *replicaSyncer) syncOn(holder *sessions.Session, batch []*replacements.Attempt) []error {
	outcomes := make([]error, len(batch))
	var calls errgroup.Group
	calls.SetLimit(syncsAtOnce)
	for i, a := range batch {
		calls.Go(func() error {
			v := a.Version
			if a.Verify {
				_, outcomes[i] = callNode(s.endpoint, holder, proto.VerifyReplicaCall, diskTimeout(v.Size), v)
			}
			if outcomes[i] == nil {
				_, outcomes[i] = callNode(s.endpoint, holder, proto.SyncReplicaCall, diskTimeout(v.Size), block.Version{ID: v.ID, Size: v.Size})
			}
			return nil
		})
	}
	_ = calls.Wait() // the failures are in outcomes
	return outcomes
}

// finish acts on attempts that every holder has answered. Nothing else changes those, so it
// can read them without mu.
func (s *replicaSyncer) finish(attempts []*replacements.Attempt) {
	var synced []block.VersionID
	for _, a := range attempts {
		if a.Synced() {
			synced = append(synced, a.Version.ID)
		}
	}
	if len(synced) > 0 {
		s.confirm(catalog.ConfirmSync{Versions: synced})
	}
	for _, a := range attempts {
		if !a.Synced() {
			s.reverter.revertIfLost(a.Replacement, a.Version.ID, a.Lacking())
		}
		s.mu.Lock()
		s.carryOverLocked(a)
		a.Finish(time.Now())
		s.mu.Unlock()
	}
}

// carryOverLocked deals with a file that was replaced again during an attempt. The synced
// version is its fallback now, so what is known of its current version moves to that record.
func (s *replicaSyncer) carryOverLocked(a *replacements.Attempt) {
	if f, e := s.catalog.FallbackWith(a.Version.ID); e != nil && f.Entry.Version.ID == a.Version.ID {
		if next := s.observer.replacementOfLocked(e); next != nil && next.Version() != e.Version.ID {
			next.TakeVersionOf(a.Replacement)
		}
	}
}

// confirm drops fallbacks. If that fails, the files keep them and are tried again.
func (s *replicaSyncer) confirm(op catalog.ConfirmSync) {
	_ = s.changer.apply(catalog.Op{ConfirmSync: &op})
}
