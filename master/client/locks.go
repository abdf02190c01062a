package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// Locks takes and frees the node's advisory file locks, which the leader grants.
//
// The leader frees the locks of a node that it takes for dead. If another node takes one
// before this node is back, the lock is lost, and work under it must fail: see Check.
type Locks struct {
	session *session.Session
	self    block.NodeID
	ids     *ids
	held    *heldLocks
	waiters *lockWaiters
	renew   func() error // sends a heartbeat, whose reply renews held
	creates *creates

	// granting is shared from the start of a lock call until its result is recorded. A
	// registration waits for it, since one that missed a granted lock would free it.
	granting sync.RWMutex
}

func newLocks(s *session.Session, self block.NodeID, ids *ids, held *heldLocks, renew func() error, creates *creates) *Locks {
	return &Locks{session: s, self: self, ids: ids, held: held, waiters: newLockWaiters(), renew: renew, creates: creates}
}

// Set takes, changes or frees a lock. A conflict is block.ErrLocked or, with wait, is
// waited for without limit. If guardClaim is not 0, it is the id of a claim that from
// now on keeps other nodes from locking the file.
func (k *Locks) Set(ctx context.Context, lock proto.Lock, wait bool, guardClaim uint64) error {
	lock.Owner.Node = k.self
	req := proto.LockRequest{Lock: lock, GuardClaim: guardClaim}
	if lock.Mode != proto.Unlocked { // the leader must have the claim that may come to guard the file
		if _, err := k.creates.settle(ctx, catalog.Self(lock.File)); err != nil {
			return err
		}
	}
	switch {
	case lock.Mode == proto.Unlocked:
		if err := k.held.unlock(lock); err != nil {
			return err
		}
		return k.giveUp(ctx, req)
	case k.held.tryDowngrade(lock):
		return k.giveUp(ctx, req)
	case wait:
		return k.await(ctx, req)
	default:
		_, err := k.request(ctx, req)
		return err
	}
}

// giveUp sends an unlock or downgrade, which has already been recorded. So if the call
// fails, a new registration tells the leader instead.
func (k *Locks) giveUp(ctx context.Context, req proto.LockRequest) error {
	_, err := k.request(ctx, req)
	if err != nil {
		k.session.Reregister()
	}
	return err
}

// request sends a request and records the lock if it is granted. It returns the link
// that it used. A leader that is busy is waited for without limit.
func (k *Locks) request(ctx context.Context, req proto.LockRequest) (used *session.Link, err error) {
	for {
		err = k.session.Retry(ctx, func(l *session.Link) error {
			used = l
			if req.Ticket != 0 {
				k.waiters.beginCall()
				defer k.waiters.endCall()
			}
			k.granting.RLock()
			defer k.granting.RUnlock()
			_, err := session.CallOnce(l, proto.LockCall, proto.CallTimeout, req)
			if err == nil {
				k.held.set(req.Lock)
			}
			return err
		})
		if !errors.Is(err, block.ErrBusy) {
			return used, err
		}
	}
}

// await has the leader queue a request. It repeats the request when its turn has come,
// or when the link has ended and the leader may have forgotten it.
func (k *Locks) await(ctx context.Context, req proto.LockRequest) error {
	req.Ticket, req.Wait = proto.LockTicket(k.ids.next()), true
	ready := k.waiters.add(req.Ticket)
	defer k.waiters.remove(req.Ticket)
	for {
		l, err := k.request(ctx, req)
		if !errors.Is(err, block.ErrLocked) {
			return err
		} else if !req.Wait {
			return block.ErrInterrupted
		}
		k.waiters.startPolling()
		select {
		case <-ready:
		case <-l.Context().Done():
		case <-ctx.Done():
			// Most interrupts are signals that the program does not care about, so wait
			// a little longer. Then a last request, without Wait, leaves the queue.
			select {
			case <-ready:
			case <-time.After(proto.PollWait):
			}
			req.Wait = false
		}
	}
}

// Test returns a lock that conflicts with the given one, or a lock that is Unlocked.
func (k *Locks) Test(ctx context.Context, lock proto.Lock) (proto.Lock, error) {
	lock.Owner.Node = k.self
	return session.Call(ctx, k.session, proto.TestLockCall, lock)
}

// Check fails with proto.ErrLockLost if the node has lost a lock on a file, until
// ForgetLost. If the file has locks and the node's lease has ended, only the leader
// can tell, so Check waits for it.
func (k *Locks) Check(ctx context.Context, file block.Ino) error {
	if state := k.held.state(file); state != locksUnconfirmed {
		return state.err()
	}
	return k.session.Retry(ctx, func(*session.Link) error {
		failure := k.renew()
		state := k.held.state(file)
		if state == locksUnconfirmed && failure != nil {
			return failure
		}
		return state.err()
	})
}

// MayHaveLost reports whether the node has lost a lock on any file, or has locks that
// the leader has not confirmed within the lease.
func (k *Locks) MayHaveLost() bool { return k.held.mayHaveLost() }

// Lost lists the owners that are known to have lost locks on a file. Their Node is
// empty, as it is in the argument of Set.
func (k *Locks) Lost(file block.Ino) []proto.LockOwner { return k.held.lostOwners(file) }

// ForgetLost clears the record of a lost lock, once its owner can do no more work under it.
func (k *Locks) ForgetLost(file block.Ino, owner proto.LockOwner) { k.held.forgetLost(file, owner) }

// snapshot returns the locks to put in a registration, once no lock call is under way.
func (k *Locks) snapshot() []proto.Lock {
	k.granting.Lock()
	defer k.granting.Unlock()
	return k.held.all()
}
