package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// maxReclaimWait bounds how long a node that needs room waits in ReclaimFallbacks.
const maxReclaimWait = 10 * time.Second

// Copies asks the leader where copies are and should go, and tells it of this node's.
type Copies struct {
	session   *session.Session
	heartbeat *heartbeat
	replicas  *replicaKeeper
	timeout   time.Duration // Config.Timeout
}

// Place chooses nodes for replicas.
func (c *Copies) Place(ctx context.Context, req proto.PlaceRequest) (proto.PlaceReply, error) {
	return session.Call(ctx, c.session, proto.PlaceCall, req)
}

// Locate returns a version's copies on live nodes. It fails with block.ErrNotFound if
// the version has been replaced or removed.
func (c *Copies) Locate(ctx context.Context, id block.VersionID) ([]proto.Location, error) {
	found, err := c.LocateAll(ctx, []block.VersionID{id})
	locations, exists := found[id]
	if err == nil && !exists {
		err = block.ErrNotFound
	}
	return locations, err
}

// LocateAll is Locate for many versions. It leaves out those that are gone.
func (c *Copies) LocateAll(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	all := map[block.VersionID][]proto.Location{}
	for some := range slices.Chunk(ids, proto.MaxVersionsPerCall) {
		found, err := session.Call(ctx, c.session, proto.LocateCall, some)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}

// Versions describes as many of the versions as fit in one reply, and at least the first.
func (c *Copies) Versions(ctx context.Context, ids []block.VersionID) ([]proto.PublishedVersion, error) {
	return session.Call(ctx, c.session, proto.VersionsCall, ids[:min(len(ids), proto.MaxVersionsPerCall)])
}

// JoinSwarm says that this node will fetch all of a version, and can pass it on
// meanwhile. It returns the node to fetch from, or nil for any holder.
func (c *Copies) JoinSwarm(ctx context.Context, id block.VersionID) (*block.Node, error) {
	return session.Call(ctx, c.session, proto.JoinSwarmCall, id)
}

// LeaveSwarm undoes JoinSwarm. If the call fails the node registers again, which has
// the same effect.
func (c *Copies) LeaveSwarm(id block.VersionID) {
	if l := c.session.Current(); l != nil {
		if _, err := session.CallOnce(l, proto.LeaveSwarmCall, proto.CallTimeout, id); err != nil {
			l.End()
		}
	}
}

// Report tells the leader of changes to this node's copies now, rather than at the next
// heartbeat. It carries out the leader's orders, and reports the changes that those make.
// A failure needs no handling, because the next registration reports every copy.
func (c *Copies) Report() {
	for {
		orders, err := c.heartbeat.sendFresh()
		if err != nil || orders.Count() == 0 || c.heartbeat.diskHung() { // only the background worker may wait for a hung disk
			return
		}
		c.replicas.carryOut(orders)
		if orders.Count() < proto.MaxCopiesPerCall { // the leader had no more orders
			_, _ = c.heartbeat.sendFresh()
			return
		}
	}
}

// ReportWithoutOrders is Report without the orders, and so never waits for a disk.
func (c *Copies) ReportWithoutOrders() { _ = c.heartbeat.sendWithoutOrders() }

// ReportEvictions tells the leader of evicted copies. It returns once the memory-only
// blocks that had no other copy are gone from the catalog.
func (c *Copies) ReportEvictions(ctx context.Context) error {
	c.Report()
	_, err := session.Call(ctx, c.session, proto.RemoveEvictedCall, proto.None{})
	return err
}

// AwaitPins returns once all holders have pinned and unpinned as the catalog says.
func (c *Copies) AwaitPins(ctx context.Context) error {
	c.Report()
	_, err := session.Call(ctx, c.session, proto.AwaitPinsCall, proto.None{})
	return err
}

// Reclaim frees the space of every removed or replaced version on this node now. Normally
// a replica on disk stays until the journal's next sync has made its removal durable.
func (c *Copies) Reclaim(ctx context.Context) error {
	c.Report()
	err := c.ReclaimFallbacks(ctx)
	if err == nil {
		_, err = session.Call(ctx, c.session, proto.SyncCall, proto.None{})
	}
	c.Report()
	return err
}

// ReclaimFallbacks turns the fallbacks on this node into garbage, by having the versions
// that replaced them synced. It leaves those that take longer than maxReclaimWait.
func (c *Copies) ReclaimFallbacks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, min(maxReclaimWait, c.timeout/2))
	defer cancel()
	_, err := session.Call(ctx, c.session, proto.ReclaimCall, proto.None{})
	if errors.Is(err, block.ErrInterrupted) && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}
