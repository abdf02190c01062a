package node

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/store"
)

const (
	// deathPatience is how long a put waits for the master to find a silent peer
	// dead. Until then that peer counts as one that should have taken a copy.
	deathPatience = 6 * time.Second
	deathPoll     = 200 * time.Millisecond
)

// startTransfers starts sending a copy to peers. If it is still being written,
// they follow the writer.
func (d *draft) startTransfers(copied *store.Draft, peers []block.Node, following bool) []*peer.Transfer {
	var transfers []*peer.Transfer
	for _, to := range peers {
		spec := d.spec()
		o := peer.Offer{Version: spec.Version, Level: spec.Level, RDD: spec.RDD, Replaces: spec.Replaces, Pinned: spec.Pinned}
		if base := d.entry.Load().Version; d.amends && base.Unpacked == 0 && !d.packs() {
			o.Base = base
		}
		transfers = append(transfers, d.node.peers.StartTransfer(to, copied, d.hollow, o, following))
	}
	return transfers
}

// finishTransfers has the suggested peers get the rest of a copy, now that it is written.
func (d *draft) finishTransfers(copied *store.Draft) []*peer.Transfer {
	transfers := d.transfers
	if len(transfers) == 0 {
		transfers = d.startTransfers(copied, d.peers, false)
	}
	d.transfers, d.peers = nil, nil
	if len(transfers) == 0 {
		return nil
	}
	size, _, _ := copied.Stat() // if that fails, so will the transfers
	for _, t := range transfers {
		if t.Written(); size > peer.SmallCopy {
			t.Hurry()
		}
	}
	return transfers
}

func (d *draft) cancelTransfers() {
	peer.CancelAll(d.transfers)
	d.transfers = nil
}

// replicate returns once the version has as many replicas as its level asks, or
// one on every live node. It returns the holders even if it fails.
func (d *draft) replicate(p *pending, transfers []*peer.Transfer) (map[block.NodeID]block.Copy, error) {
	n, version := d.node, p.version
	holders := map[block.NodeID]block.Copy{n.self.ID: n.store.State(version.ID)}
	failures := map[block.NodeID]error{}
	for deadline := time.Now().Add(deathPatience); ; {
		stored, failed := peer.Collect(transfers, peer.Seal{Version: version, Durable: d.durable})
		maps.Copy(holders, stored)
		maps.Copy(failures, failed)
		if len(holders) >= version.Level.Copies() {
			return holders, nil
		}
		peers, err := n.master.Place(n.tasks.Context(), master.Placement{
			Level: version.Level, Base: d.entry.Load().Version.ID,
			Have: slices.Collect(maps.Keys(holders)), Failed: slices.Collect(maps.Keys(failures)),
		})
		if err != nil {
			return holders, err
		}
		if len(peers.Nodes) == 0 {
			mayPass, shortfall := excuse(failures, peers.FailedAlive)
			if !mayPass || time.Now().After(deadline) {
				return holders, shortfall
			}
			time.Sleep(deathPoll)
		}
		transfers = d.startTransfers(p.sealed, peers.Nodes, false)
	}
}

// excuse joins the failures of live peers. Those that only failed to answer are
// taken off the list, to be tried again; mayPass says that there were some.
func excuse(failures map[block.NodeID]error, alive []block.NodeID) (mayPass bool, shortfall error) {
	for _, id := range alive {
		shortfall = errors.Join(shortfall, failures[id])
		if errors.Is(failures[id], block.ErrUnreachable) {
			delete(failures, id)
			mayPass = true
		}
	}
	return mayPass, shortfall
}
