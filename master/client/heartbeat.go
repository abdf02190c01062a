package client

import (
	"context"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/deferred"
	"github.com/blockfs/blockfs/master/client/namecache"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// reportDelay is the pause in which changes to copies gather into one heartbeat.
	reportDelay = 10 * time.Millisecond
	// reportInterval is the least time between such heartbeats, so that a stream of puts pays for few.
	reportInterval = 50 * time.Millisecond
	// loadWait is how long a regular heartbeat waits for a new sample of the load,
	// before it sends the last one.
	loadWait = 20 * time.Millisecond
)

// heartbeat reports the node's copies and load to the leader. Each reply renews the
// lease on the name cache, and the node's locks.
type heartbeat struct {
	session   *session.Session
	inventory *inventory
	load      *loadSampler
	cache     *namecache.Cache
	locks     *heldLocks
	deferred  *deferred.Table
	unsynced  *unsynced
	ids       *ids

	// sending keeps reports in order, since each lists the changes since the last.
	sending sync.Mutex
	lease   namecache.LeaseID // of the latest link; guarded by sending

	mu    sync.Mutex
	known catalog.Position
}

func newHeartbeat(s *session.Session, inventory *inventory, load *loadSampler, cache *caches, locks *heldLocks, ids *ids, known catalog.Position) *heartbeat {
	return &heartbeat{
		session: s, inventory: inventory, load: load, locks: locks, ids: ids, known: known,
		cache: cache.names, deferred: cache.deferred, unsynced: &cache.unsynced,
	}
}

// run sends heartbeats until the context ends, and calls register when the link is lost.
//
// Deleting files can take longer than a lease, so it passes the leader's orders to
// another goroutine. If that one is busy they are dropped, and the leader repeats them.
func (h *heartbeat) run(ctx context.Context, register func(context.Context), orders chan<- proto.Orders) {
	for {
		lastSent := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-h.session.Lost():
			register(ctx)
		case <-h.inventory.changed():
			task.Sleep(ctx, max(reportDelay, reportInterval-time.Since(lastSent)))
		case <-time.After(proto.HeartbeatInterval):
		}
		h.load.refresh(loadWait)
		if given, err := h.send(); err == nil && given.Count() > 0 {
			task.Offer(orders, given)
		}
	}
}

// restart calls register for a new link, reports every copy on that link, and installs
// it. No other report is made meanwhile.
func (h *heartbeat) restart(register func() (*session.Link, namecache.LeaseID, error)) error {
	h.sending.Lock()
	defer h.sending.Unlock()
	l, lease, err := register()
	if err != nil {
		return err
	}
	h.lease = lease
	copies, digest := h.inventory.all()
	if _, err = h.report(l, copies, digest); err == nil {
		err = h.session.Install(l)
	}
	if err != nil {
		l.End()
	}
	return err
}

// send reports the copies that have changed, and returns the leader's orders. It fails at
// once if the node is not registered. A failure needs no handling, because the next
// registration reports every copy.
func (h *heartbeat) send() (proto.Orders, error) {
	if h.session.Current() == nil { // a registration may hold h.sending for a long time
		return proto.Orders{}, block.ErrUnregistered
	}
	h.sending.Lock()
	defer h.sending.Unlock()
	l := h.session.Current()
	if l == nil {
		return proto.Orders{}, block.ErrUnregistered
	}
	copies, digest := h.inventory.changes()
	orders, err := h.report(l, copies, digest)
	if err != nil {
		l.End()
	}
	return orders, err
}

// sendWithoutOrders is send for a caller that leaves the orders to a later heartbeat.
func (h *heartbeat) sendWithoutOrders() error {
	_, err := h.send()
	return err
}

// sendFresh is send with the load as it is now, unless a disk has hung.
func (h *heartbeat) sendFresh() (proto.Orders, error) {
	h.load.refresh(hungAfter)
	return h.send()
}

// diskHung reports whether a disk has stopped answering.
func (h *heartbeat) diskHung() bool {
	_, hung := h.load.latest()
	return hung
}

// report sends one heartbeat, in as many calls as its copies need. It needs h.sending.
func (h *heartbeat) report(l *session.Link, copies []block.Copy, digest block.Digest) (proto.Orders, error) {
	for {
		n := min(len(copies), proto.MaxCopiesPerCall)
		req := proto.HeartbeatRequest{Copies: copies[:n], More: n < len(copies), Digest: digest}
		req.Load, req.DiskHung = h.load.latest()
		req.Reservations = h.deferred.Report(block.VersionID(h.ids.peek()), time.Now())
		sent, unsynced := bootclock.Now(), h.unsynced.count()
		reply, err := session.CallOnce(l, proto.HeartbeatCall, proto.CallTimeout, req)
		if err != nil {
			return proto.Orders{}, err
		}
		h.renew(sent, reply)
		copies = copies[n:]
		if !req.More {
			h.unsynced.forgetDurable(unsynced, reply.Latest, reply.Durable)
			return reply.Orders, nil
		}
	}
}

// renew applies the reply to a heartbeat. The lease runs from when the heartbeat was
// sent, so that it ends here before it ends at the leader. It needs h.sending.
func (h *heartbeat) renew(sent bootclock.Time, reply proto.HeartbeatReply) {
	end := sent.Add(proto.LeaseDuration - reply.LeaseCut)
	h.locks.renew(end, reply.LostLocks)
	if reply.NoDeferring {
		h.deferred.RecallAll()
	}
	if !reply.NoLease {
		h.cache.Renew(h.lease, end)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.known.Before(reply.Durable) {
		h.known = reply.Durable
	}
}

// durable returns the latest durable point of the catalog that the node has heard of.
func (h *heartbeat) durable() catalog.Position {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.known
}
