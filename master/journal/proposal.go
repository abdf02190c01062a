package journal

import (
	"errors"
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

var errNotLeader = errors.New("this master does not lead")

// proposal is something that the leader has been asked to do, and that a caller waits for.
type proposal struct {
	index uint64       // of its entry
	txn   *catalog.Txn // if set, the entry need not be decoded

	done   chan struct{}
	result catalog.Result // valid once done is closed
}

func newProposal() *proposal { return &proposal{done: make(chan struct{})} }

func (p *proposal) finish(result catalog.Result) {
	p.result = result
	close(p.done)
}

func (p *proposal) fail(err error) { p.finish(catalog.Result{Err: err}) }

func (p *proposal) isDone() bool { return isClosed(p.done) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// propose appends an entry with some data, but only in the given term. In another, some other
// master may have led in between, and granted leases on the names that the entry changes.
func (c *consensus) propose(term uint64, data []byte, p *proposal) {
	c.handle(func() { c.submit(term, p, func() error { return c.raft.Propose(data) }) })
}

// proposeMembers appends a change of membership. While an earlier change is under way, Raft
// appends an empty entry in its place.
func (c *consensus) proposeMembers(term uint64, change func(members) members, p *proposal) {
	c.handle(func() {
		c.submit(term, p, func() error {
			return c.raft.ProposeConfChange(membership{Members: change(c.view().members)}.confChange())
		})
	})
}

func (c *consensus) submit(term uint64, p *proposal, propose func() error) {
	switch {
	case !c.leads(term):
		p.fail(errNotServed(errNotLeader))
	case propose() != nil: // Raft is handing over the lead, or has too much that is not yet committed
		p.fail(block.ErrBusy)
	default:
		c.dispatch(&exchange{})
		p.index = c.appended
		c.proposals = append(c.proposals, p)
	}
}

// takeProposals removes and returns the proposals up to an index.
func (c *consensus) takeProposals(last uint64) (taken []*proposal) {
	n := 0
	for n < len(c.proposals) && c.proposals[n].index <= last {
		n++
	}
	taken, c.proposals = c.proposals[:n:n], c.proposals[n:]
	return taken
}

// failProposals ends the waits of a term that is over. The next leader may yet commit them.
func (c *consensus) failProposals() {
	for _, p := range slices.Concat(c.proposals, c.durable.waits) {
		p.fail(errNotServed(errNotLeader))
	}
	c.proposals, c.durable.waits = nil, nil
}

// proposeHandOver has Raft pass the lead to another voter.
func (c *consensus) proposeHandOver(term uint64, to ID, p *proposal) {
	c.handle(func() {
		switch {
		case !c.leads(term):
			p.fail(errNotServed(errNotLeader))
		case c.handOver != nil:
			p.fail(block.ErrBusy)
		default:
			c.handOver = p
			c.raft.TransferLeader(to.raftID())
			c.dispatch(&exchange{})
		}
	})
}

// finishHandOver ends the wait for a hand-over that has happened, or that Raft has given up.
func (c *consensus) finishHandOver() {
	switch {
	case c.handOver == nil:
		return
	case c.role != raft.StateLeader:
		c.handOver.finish(catalog.Result{})
	case c.raft.BasicStatus().LeadTransferee == raft.None:
		c.handOver.fail(block.ErrBusy.Errorf("the other master has not taken the lead"))
	default:
		return
	}
	c.handOver = nil
}
