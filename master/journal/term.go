package journal

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// MaxSinceQuorum is the SinceQuorum below which no other master can have been elected,
	// except by a hand-over: followers refuse to vote so soon after hearing from their leader.
	MaxSinceQuorum = electionTimeout
	// maxLag is how long a member may be without some committed record, and still follow.
	maxLag = 3 * time.Second
	// handOverPause keeps a caller from spinning while the lead is being handed over.
	handOverPause = electionTimeout / 10
)

// Term is one period in which a journal leads.
type Term struct {
	*Journal
	Number uint64
	// Predecessor is the node that led before, or "" if the journal has only just opened.
	Predecessor block.NodeID

	burst burst
	// checked is the count of changes that Sync last put in the log.
	checked atomic.Uint64
}

// Lead returns the term that has begun, once the catalog is current. That takes as long as
// sending the log to a majority and applying it, so the timeout does not apply.
func (j *Journal) Lead() (*Term, error) {
	t := &Term{Journal: j, Number: j.consensus.view().leading}
	if t.Over() {
		return nil, errNotLeader
	}
	if err := j.consensus.obstacle(); err != nil {
		return nil, err
	}
	barrier := newProposal() // an empty entry, which is applied after all earlier ones
	j.consensus.propose(t.Number, nil, barrier)
	if err := j.consensus.await(barrier, forever).Err; err != nil {
		return nil, err
	}
	t.Predecessor = j.consensus.predecessor().Node()
	t.checked.Store(j.machine.changes())
	return t, nil
}

// Full reports whether Apply refuses the transactions that can wait, for lack of room.
func (t *Term) Full() bool { return t.storage.log.Exhausted() }

// Apply logs a transaction and applies it to the catalog. With block.ErrUnreachable the term
// is over, and the next one may or may not have the transaction.
func (t *Term) Apply(txn *catalog.Txn) (result catalog.Result) {
	encoded, err := catalog.EncodeRecord(txn)
	switch {
	case err != nil:
		return catalog.Result{Err: err}
	case len(encoded) > maxRecord:
		return catalog.Result{Err: block.ErrTooLarge.Errorf("a change of %d bytes exceeds the journal's limit of %d", len(encoded), maxRecord)}
	case t.Over():
		return catalog.Result{Err: errNotServed(errNotLeader)}
	case t.Catalog().Applied(txn.ID): // on a slow link, logging it again would only time out again
		return catalog.Result{}
	case t.Full() && txn.CanWait():
		return catalog.Result{Err: block.ErrNoSpace.Errorf("the catalog's disk is full, and the rest of its log is kept for removals")}
	}
	p, data := newProposal(), record{plainRecord, t.machine.changes(), encoded}.encode()
	p.txn = txn
	t.burst.run(func(direct bool) { result = t.commit(data, p, direct) })
	if errors.Is(result.Err, block.ErrBusy) {
		time.Sleep(handOverPause)
	}
	return result
}

// commit proposes an entry and waits for its result. This goroutine sends the entry, if that needs
// no wait. If direct, it also writes it, reads the reply and applies it.
func (t *Term) commit(data []byte, p *proposal, direct bool) catalog.Result {
	propose := func() { t.consensus.propose(t.Number, data, p) }
	switch follower := t.sender.quickestStream(); {
	case follower != nil && direct:
		follower.replies.processAfter(func() {
			follower.requests.processAfter(propose)
			t.writer.queue.flush()
		})
	case follower != nil:
		follower.requests.processAfter(propose)
	case direct:
		t.writer.queue.processAfter(propose)
	default:
		propose()
	}
	return t.consensus.await(p, t.timeout)
}

// Sync returns once a majority has synced every transaction applied so far, so that no power
// cut can undo them.
func (t *Term) Sync() error {
	if err := t.logCount(); err != nil {
		return err
	}
	applied := t.machine.appliedIndex()
	if t.Over() { // a later leader may have replaced what this term applied
		return errNotServed(errNotLeader)
	}
	return t.consensus.awaitDurable(applied, t.timeout)
}

// logCount has a lone master log how many changes its catalog has had, so that a replay in
// which one of the last records no longer succeeds is found out. Nothing else depends on it.
func (t *Term) logCount() error {
	changes := t.machine.changes()
	if !t.isAlone() || t.checked.Swap(changes) == changes {
		return nil
	}
	if err := t.commit(record{kind: plainRecord, changes: changes}.encode(), newProposal(), false).Err; errors.Is(err, block.ErrUnreachable) {
		return err
	}
	return nil
}

func (t *Term) isAlone() bool { return t.consensus.view().members.isOnly(t.id) }

// Add makes a journal a member, or a member a voter.
func (t *Term) Add(m Member) error {
	return t.changeMembers(func(group members) members { return group.with(m) })
}

// Remove takes another journal out of the group.
func (t *Term) Remove(id ID) error {
	if id == t.id {
		return block.ErrInvalid.Errorf("a leader cannot remove its own journal")
	}
	return t.changeMembers(func(group members) members { return group.without(id) })
}

func (t *Term) changeMembers(change func(members) members) error {
	p := newProposal()
	t.consensus.proposeMembers(t.Number, change, p)
	if err := t.consensus.await(p, t.timeout).Err; err != nil {
		return err
	}
	if now := t.consensus.view().members; !slices.Equal(change(now), now) {
		return block.ErrBusy.Errorf("another change to the masters was under way")
	}
	return nil
}

// HandOver has another voter lead.
func (t *Term) HandOver(to ID) error {
	p := newProposal()
	t.consensus.proposeHandOver(t.Number, to, p)
	return t.consensus.await(p, t.timeout).Err
}

// Over reports whether the journal knows that it no longer leads in this term.
func (t *Term) Over() bool { return !t.consensus.leads(t.Number) }

// Follows reports whether a member has lately answered in this term, and keeps up with the log.
func (t *Term) Follows(id ID) bool {
	heard, caughtUp := t.consensus.followers.since(id, t.Number)
	return id == t.id || heard < callTimeout && caughtUp < maxLag
}

// SinceQuorum is how long ago a majority last followed this leader. Any later term began
// after that.
func (t *Term) SinceQuorum() time.Duration {
	ages := make([]time.Duration, 0, typicalVoters)
	for _, m := range t.consensus.view().members {
		if m.ID == t.id {
			ages = append(ages, 0)
		} else if m.Voter {
			heard, _ := t.consensus.followers.since(m.ID, t.Number)
			ages = append(ages, heard)
		}
	}
	slices.Sort(ages)
	return ages[len(ages)/2]
}
