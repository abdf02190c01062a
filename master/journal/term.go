package journal

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// handOverPause keeps a caller from spinning while the lead is being handed over.
const handOverPause = electionTimeout / 10

// Term is one spell of a journal as the leader.
type Term struct {
	*Journal
	Number uint64
	// Predecessor is the node that led before, or "" if the journal has only just opened.
	Predecessor block.NodeID

	reconfiguring sync.Mutex
	burst         burst
}

// Lead returns the term that has begun, once the catalog is current. That takes as long
// as replaying the log and sending it to a majority, so the timeout does not apply.
func (j *Journal) Lead() (*Term, error) {
	t := &Term{Journal: j, Number: j.raft.CurrentTerm()}
	if t.Over() {
		return nil, raft.ErrNotLeader
	}
	if err := j.obstacle(); err != nil {
		return nil, err
	}
	err := awaitUnless(j.obstacle, func() error {
		if err := j.raft.Barrier(0).Error(); err != nil {
			return err
		}
		if j.raft.CurrentTerm() != t.Number {
			return raft.ErrLeadershipLost
		}
		return t.begin()
	})
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	t.Predecessor = j.previous.Node()
	return t, j.Err()
}

// begin enters or leaves a lone master's fast path. Before entering, it replays
// what the last run had applied ahead of its log.
func (t *Term) begin() error {
	t.applying.Lock()
	defer t.applying.Unlock()
	if len(t.Members()) == 1 {
		if err := cmp.Or(t.log.attempt(t.ahead.replay), t.sync(), t.ahead.erase()); err != nil {
			return err
		}
	}
	t.log.alone.Store(len(t.Members()) == 1)
	return nil
}

// Apply logs an operation and applies it to the catalog. With block.ErrUnreachable
// the term is over, and the next one may or may not have the operation.
func (t *Term) Apply(op *catalog.Txn) catalog.Result {
	record, err := catalog.EncodeRecord(op)
	if err != nil {
		return catalog.Result{Err: err}
	}
	if t.log.spares.exhausted.Load() && op.CanWait() && !t.catalog.Applied(op.ID) {
		return catalog.Result{Err: block.ErrNoSpace.Errorf("the catalog's disk is full, and the rest of its log is kept for removals")}
	}
	if !t.log.alone.Load() {
		return t.applyInTime(op, record)
	}
	var result catalog.Result
	t.burst.run(func() { result = t.apply(op, record) }, func() { result = t.applyInTime(op, record) })
	return result
}

func (t *Term) applyInTime(op *catalog.Txn, record []byte) catalog.Result {
	var result catalog.Result
	if err := t.await(func() error { result = t.apply(op, record); return nil }); err != nil {
		return catalog.Result{Err: errNotServed(err)}
	}
	return result
}

func (t *Term) apply(op *catalog.Txn, record []byte) catalog.Result {
	t.applying.RLock()
	defer t.applying.RUnlock()
	switch {
	case t.Over():
		return catalog.Result{Err: errNotServed(raft.ErrNotLeader)}
	case t.log.alone.Load():
		return t.applyAlone(op, record)
	case t.catalog.Applied(op.ID): // on a slow link, logging it again would only time out again
		return catalog.Result{}
	}
	future := t.raft.ApplyLog(raft.Log{Data: record, Extensions: stamp{Term: t.Number}.on(record)}, 0)
	switch err := future.Error(); {
	case errors.Is(err, raft.ErrLeadershipTransferInProgress):
		time.Sleep(handOverPause)
		return catalog.Result{Err: block.ErrBusy}
	case err != nil:
		return catalog.Result{Err: errNotServed(err)}
	}
	return future.Response().(catalog.Result)
}

func (t *Term) applyAlone(op *catalog.Txn, record []byte) catalog.Result {
	result, full := t.ahead.apply(op, record)
	if full != nil {
		if err := t.ahead.flush(t.raft); err != nil { // after which the file starts again
			return catalog.Result{Err: errNotServed(err)}
		}
		result, full = t.ahead.apply(op, record)
	}
	if t.log.spares.releaseFor(full) { // the record is larger than the file
		result, _ = t.ahead.apply(op, record)
	}
	return result
}

func errNotServed(cause error) error {
	return block.ErrUnreachable.Errorf("the catalog is not being served: %v", cause)
}

// MaxDoubt is the Doubt below which no other master can have been elected, except
// by a hand-over: followers refuse to vote so soon after hearing from their
// leader.
const MaxDoubt = electionTimeout

// Over reports whether the journal knows that it no longer leads in this term.
func (t *Term) Over() bool { return !t.transport.leads(t.Number) }

// maxLag is how long a member may be without some committed record, and still follow.
const maxLag = 3 * time.Second

// Follows reports whether a member has lately accepted a message of this term, and
// keeps up with the log.
func (t *Term) Follows(id ID) bool {
	heard, caughtUp := t.transport.followers.since(id, t.Number)
	return id == t.id || heard < rpcTimeout && caughtUp < maxLag
}

// Doubt is how long ago a majority last followed this leader. Any later term began
// after that.
func (t *Term) Doubt() time.Duration {
	if t.log.alone.Load() {
		return 0
	}
	var doubts []time.Duration
	for _, m := range t.Members() {
		if m.ID == t.id {
			doubts = append(doubts, 0)
		} else if m.Voter {
			heard, _ := t.transport.followers.since(m.ID, t.Number)
			doubts = append(doubts, heard)
		}
	}
	slices.Sort(doubts)
	return doubts[len(doubts)/2]
}
