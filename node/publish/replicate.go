package publish

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/store"
)

const (
	// deadPeerTimeout is how long a put waits for the master to find a silent peer
	// dead. Until then that peer counts as one that should have taken a replica.
	deadPeerTimeout = 6 * time.Second
	deadPeerPoll    = 200 * time.Millisecond
)

// StartReplicating sends the content to the peers that the master suggested, while it is
// being written, so that little is left to send at the close.
func (c *Content) StartReplicating(claim *Claim, target Target) {
	if c.prefix.size == 0 && !c.compressesAt(target.Level) {
		c.transfers = c.startTransfers(c.copy, claim.spec(target), claim.advice.Peers, true)
	}
}

// StopReplicating has those peers discard what they have been sent.
func (c *Content) StopReplicating() {
	peer.CancelAll(c.transfers)
	c.transfers = nil
}

// startTransfers starts to send a copy to peers. With following, it is still being written.
func (c *Content) startTransfers(copied *store.Writer, spec store.Spec, peers []block.Node, following bool) (transfers []*peer.Transfer) {
	offer := peer.Offer{Version: spec.Version, Level: spec.Level, RDD: spec.RDD, Replaces: spec.Replaces, Pinned: spec.Pinned}
	if c.base != nil && c.base.Uncompressed == 0 && !c.compressesAt(spec.Level) {
		offer.Base = *c.base // a peer that has the base needs only what has changed
	}
	for _, to := range peers {
		transfers = append(transfers, c.publisher.Peers.StartTransfer(to, copied, c.prefix.size, offer, following))
	}
	return transfers
}

// send starts to send the finished version to peers.
func (p *attempt) send(peers []block.Node) []*peer.Transfer {
	return p.content.startTransfers(p.pending.sealed, p.claim.spec(p.opts.Target), peers, false)
}

// finishTransfers has the suggested peers get the rest of the version, now that it is written.
func (p *attempt) finishTransfers() []*peer.Transfer {
	transfers := p.content.transfers
	if len(transfers) == 0 {
		transfers = p.send(p.claim.advice.Peers)
	}
	p.content.transfers = nil
	p.claim.DropAdvice()
	if len(transfers) == 0 {
		return nil
	}
	size, _, _ := p.pending.sealed.Stat() // if this fails, so will the transfers
	for _, t := range transfers {
		t.Written()
		if size > peer.SmallCopy {
			t.Hurry()
		}
	}
	return transfers
}

func (p *attempt) seal() peer.Seal {
	return peer.Seal{Version: p.pending.Version, Durable: p.opts.Durable}
}

// replicate returns once the version has as many replicas as its level asks, or one on
// every live node. For each transfer that fails, it asks the master for another peer.
func (p *attempt) replicate(transfers []*peer.Transfer) replicas {
	version := p.pending.Version
	holders := map[block.NodeID]block.Copy{p.Self: p.Store.State(version.ID)}
	failures := map[block.NodeID]error{}
	for deadline := time.Now().Add(deadPeerTimeout); ; {
		stored, failed := peer.Collect(transfers, p.seal())
		maps.Copy(holders, stored)
		maps.Copy(failures, failed)
		if len(holders) >= version.Level.Replicas() {
			return replicas{holders: holders}
		}
		peers, err := p.Master.Locator.Place(p.Life, proto.PlaceRequest{
			Level: version.Level, Base: p.opts.File.Version.ID,
			Have: slices.Collect(maps.Keys(holders)), Failed: slices.Collect(maps.Keys(failures)),
		})
		if err != nil {
			return replicas{holders, err}
		}
		if len(peers.Nodes) == 0 {
			retry, shortfall := reviewFailures(failures, peers.FailedAlive)
			if !retry || time.Now().After(deadline) {
				return replicas{holders, shortfall}
			}
			time.Sleep(deadPeerPoll)
		}
		transfers = p.send(peers.Nodes)
	}
}

// reviewFailures joins the failures of the peers that are still alive. It takes those
// that only failed to answer off the list, and reports whether there are any to retry.
func reviewFailures(failures map[block.NodeID]error, alive []block.NodeID) (retry bool, shortfall error) {
	for _, id := range alive {
		shortfall = errors.Join(shortfall, failures[id])
		if errors.Is(failures[id], block.ErrUnreachable) {
			delete(failures, id)
			retry = true
		}
	}
	return retry, shortfall
}

// appendOnHolders has the nodes with the base's replicas store a version whose prefix this
// node has not fetched. It reports false unless that gives all the replicas that the level asks.
func (p *attempt) appendOnHolders() (_ replicas, ok bool) {
	base, wanted := p.content.base, p.opts.Level.Replicas()
	if p.content.prefix.size == 0 || base.Level != p.opts.Level || p.checksum() != nil {
		return replicas{}, false
	}
	locations, _ := p.Master.Locator.Locate(p.Life, base.ID) // with none, the version is stored here
	var peers []block.Node
	for _, location := range locations {
		if location.Role == block.Replica && location.Node.ID != p.Self && len(peers) < wanted {
			peers = append(peers, location.Node)
		}
	}
	if len(peers) < wanted {
		return replicas{}, false
	}
	holders, _ := peer.Collect(p.send(peers), p.seal())
	return replicas{holders: holders}, len(holders) == wanted
}
