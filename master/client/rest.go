package client

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// Backup returns a copy of the catalog that Recover can start from.
func (c *Client) Backup(ctx context.Context) (backup []byte, err error) {
	err = c.persist(ctx, func(l *link) error {
		conn, err := c.cfg.Endpoint.Open(l.addr, proto.BackupStream, proto.ScanTimeout)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(l.life, func() { conn.Close() })()
		size, err := wire.Receive[uint32](conn)
		if err != nil {
			return err
		}
		backup = make([]byte, size)
		return conn.ReadFull(backup)
	})
	return backup, err
}

// Drafts is how a node answers the master's questions.
type Drafts interface {
	CloseState(proto.CloseQuery) (proto.CloseState, error)
	SyncState(block.Ino) (proto.SyncState, error)
}

// ServeDrafts has a node answer the master's questions about its drafts.
func ServeDrafts(endpoint *wire.Endpoint, drafts Drafts) {
	proto.CloseStateCall.Handle(endpoint, drafts.CloseState)
	proto.SyncStateCall.Handle(endpoint, drafts.SyncState)
}

// CheckSynced returns a file as it is now, unless a node has synced newer bytes of
// it that are out of reach. Serving the file's version would then undo an fsync.
func (c *Client) CheckSynced(ctx context.Context, file block.Ino) (proto.View, error) {
	view, _, err := ask(ctx, c, proto.CheckSyncedCall, file, nil)
	return present(view, err)
}

// OnDuplicate has stop called if the leader finds that another run of a node, which
// had registered before, has taken its place.
func OnDuplicate(endpoint *wire.Endpoint, self block.Node, stop func(other block.Node)) {
	proto.StopDuplicateCall.Handle(endpoint, func(d proto.StopDuplicateRequest) (proto.None, error) {
		if d.Original.ID == self.ID && d.Run == self.Run {
			stop(d.Original)
		}
		return proto.None{}, nil
	})
}

// Leads asks whether a node is the leading master, and if so whether it is the only one.
func Leads(ctx context.Context, endpoint *wire.Endpoint, node block.Node) (leads, alone bool) {
	theirs, _ := proto.DescribeCall.CallContext(ctx, endpoint, node.Addr, proto.LeaseTerm, proto.None{})
	return theirs.Leads, theirs.Leads && theirs.Voters == 1
}

// maxReclaimWait is how long a node that needs room waits for replacements to be synced.
const maxReclaimWait = 10 * time.Second

// ReclaimFallbacks turns the fallbacks that take room on this node into garbage, as far
// as their replacements can be synced within maxReclaimWait.
func (c *Client) ReclaimFallbacks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, min(maxReclaimWait, c.cfg.Timeout/2))
	defer cancel()
	_, err := call(ctx, c, proto.ReclaimCall, proto.None{})
	if errors.Is(err, block.ErrInterrupted) && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}

// retireTimeout leaves a drained node time for a change of leader.
const retireTimeout = 2 * proto.DeadAfter

// Retire takes a node that has been drained off the cluster's list. It follows Close.
func (c *Client) Retire() error {
	ctx, cancel := context.WithTimeout(context.Background(), min(retireTimeout, c.cfg.Timeout))
	defer cancel()
	for {
		addr, err := c.findLeader(ctx)
		if err == nil {
			_, err = proto.RetireCall.CallContext(ctx, c.cfg.Endpoint, addr, proto.CallTimeout, c.cfg.Self)
		}
		if err == nil || !worker.Sleep(ctx, retryDelay) {
			return err
		}
	}
}

// Overview sums up the catalog. It can be some seconds old: see overviewShare.
func (c *Client) Overview(ctx context.Context) (proto.Overview, error) {
	return callWithin(ctx, c, proto.OverviewCall, proto.ScanTimeout, proto.None{})
}

// Search finds blocks by part of their path, or by a pattern: see readingsOf.
func (c *Client) Search(ctx context.Context, text string) (proto.SearchResult, error) {
	return callWithin(ctx, c, proto.SearchCall, proto.ScanTimeout, text)
}
