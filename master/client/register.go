package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/client/namecache"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// warnAfter is how long the leader can be away before the log says so.
	warnAfter = 2 * time.Second
	// retireTimeout leaves a drained node time for a change of leader.
	retireTimeout = 2 * proto.DeadAfter
)

// registrar registers the node with the leader. One goroutine at a time uses it.
type registrar struct {
	cfg       Config
	session   *session.Session
	ids       *ids
	cache     *caches
	heartbeat *heartbeat
	claims    *heldClaims
	locks     *Locks
}

// registerFirst waits, up to the timeout, for a leader to accept or refuse the node.
func (r *registrar) registerFirst(ctx context.Context) error {
	deadline := time.Now().Add(r.cfg.Timeout)
	refused := func(err error) bool {
		return errors.Is(err, block.ErrRefused) || !session.IsLinkFailure(err) && !errors.Is(err, block.ErrBusy)
	}
	err := r.keepTrying(ctx, func(err error) bool { return refused(err) || time.Now().After(deadline) })
	if err != nil && !refused(err) {
		return fmt.Errorf("cannot reach the cluster's master: %w", err)
	}
	return err
}

// registerAgain returns once the node has registered, or the context has ended.
func (r *registrar) registerAgain(ctx context.Context) {
	// A registration makes the leader forget the old leases, so the kernel must no
	// longer have any name that it was given under them.
	task.Sleep(ctx, time.Until(r.cache.kernel.namesUntil(proto.AnyDir)))
	_ = r.keepTrying(ctx, func(error) bool { return false }) // fails only if the context ends
}

// keepTrying tries to register until it succeeds, the context ends, or giveUp says to stop.
func (r *registrar) keepTrying(ctx context.Context, giveUp func(error) bool) error {
	var logged string
	for began := time.Now(); ; {
		err := r.register(ctx)
		if err == nil || giveUp(err) {
			return err
		}
		if time.Since(began) > warnAfter && err.Error() != logged && ctx.Err() == nil {
			r.cfg.Log.Warn("waiting for a master", "cause", err)
			logged = err.Error()
		}
		if !task.Sleep(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// register makes one attempt: it sends the node's claims and locks, reports all its
// copies, and only then lets other calls use the new link.
func (r *registrar) register(ctx context.Context) error {
	addr, err := findLeader(ctx, r.cfg.Endpoint, r.cfg.Masters())
	if err != nil {
		return err
	}
	return r.heartbeat.restart(func() (*session.Link, namecache.LeaseID, error) {
		lease := r.cache.names.NewLease() // a reply may have been cached since the last link ended
		req := r.request()
		reply, err := proto.RegisterCall.CallContext(ctx, r.cfg.Endpoint, addr, proto.CallTimeout, req)
		if err != nil {
			return nil, 0, err
		}
		r.cache.unsynced.registered(reply.Undone)
		if req.Starting {
			r.ids.startRun(reply.Run)
		}
		return r.session.NewLink(addr, reply, func() { r.cache.names.EndLease(lease) }), lease, nil
	})
}

func (r *registrar) request() proto.RegisterRequest {
	attempt := r.session.BeginAttempt()
	self, run := r.cfg.Self, r.ids.run()
	self.Addr = r.cfg.Endpoint.Addr()
	// A writer sets Guards on its claim before it unlocks the file. So the locks are read
	// first: a registration that lacks the lock then has the guard.
	locks := r.locks.snapshot()
	claims := r.claims.snapshot()
	return proto.RegisterRequest{
		Node: self, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Attempt: attempt,
		Known: r.heartbeat.durable(), LastRun: max(r.cfg.LastRun, run), Starting: run == 0,
		Claims: claims, Locks: locks, Deferred: r.cache.deferred.Reset(), Unsynced: r.cache.unsynced.ids(),
	}
}

// retire has the leader forget the node, which has been drained and has stopped.
func (r *registrar) retire() error {
	ctx, cancel := context.WithTimeout(context.Background(), min(retireTimeout, r.cfg.Timeout))
	defer cancel()
	for {
		addr, err := findLeader(ctx, r.cfg.Endpoint, r.cfg.Masters())
		if err == nil {
			_, err = proto.RetireCall.CallContext(ctx, r.cfg.Endpoint, addr, proto.CallTimeout, r.cfg.Self)
		}
		if err == nil || !task.Sleep(ctx, retryDelay) {
			return err
		}
	}
}

// OnDuplicate has stop called if the leader finds that another run of the node, started
// from a copy of its state directory, has taken this run's place.
func OnDuplicate(endpoint *wire.Endpoint, self block.Node, stop func(other block.Node)) {
	proto.StopDuplicateCall.Handle(endpoint, func(req proto.StopDuplicateRequest) (proto.None, error) {
		if req.Original.ID == self.ID && req.Run == self.Run {
			stop(req.Original)
		}
		return proto.None{}, nil
	})
}
