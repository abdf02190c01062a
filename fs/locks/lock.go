package locks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// releaseDelay is how long after a close its release is waited for.
const releaseDelay = 50 * time.Millisecond

// Test returns a lock that is in the way of another, or one whose mode is proto.Unlocked.
func (t *Table) Test(ctx context.Context, lock proto.Lock) (proto.Lock, error) {
	return t.node.TestLock(ctx, lock)
}

// Lock takes or changes a lock through a handle.
func (t *Table) Lock(ctx context.Context, h Handle, lock proto.Lock, wait bool) error {
	t.awaitEarlierHandle(h, lock)
	if err := t.checkOwn(ctx, h, lock); err != nil {
		return err
	}
	if err := t.take(ctx, h, lock, wait); err != nil {
		return err
	}
	if t.hasLost(h, lock) { // another lock, during the wait
		return proto.ErrLockLost
	}
	return nil
}

func (t *Table) take(ctx context.Context, h Handle, lock proto.Lock, wait bool) error {
	converts := t.handleOf(lock.File, lock.Owner) != nil
	// The owner is recorded afterwards, since a close by one of its other threads would remove it meanwhile.
	defer t.add(lock, h)
	// As in flock(2), a conversion that must wait frees the old lock first, or two would deadlock.
	if converts && wait && lock.Owner.Flock && lock.Mode == proto.Exclusive {
		if h.SetLock(ctx, lock, false) == nil {
			return nil
		}
		if err := t.node.Unlock(lock.File, lock.Owner); err != nil {
			return err
		}
	}
	return h.SetLock(ctx, lock, wait)
}

// Unlock frees a range through a handle, and fails if a lock had been lost.
func (t *Table) Unlock(ctx context.Context, h Handle, lock proto.Lock) error {
	t.awaitEarlierHandle(h, lock)
	// The check comes first, since the master does not report the loss of a lock that has been freed.
	lost := t.checkOwn(context.WithoutCancel(ctx), h, lock)
	return cmp.Or(h.SetLock(ctx, lock, false), lost)
}

// awaitEarlierHandle lets the locks of a closed handle go before its owner locks again.
// The owner of an open file description lock is that description's address, which the
// kernel can use for another before the first one's release has been handled.
func (t *Table) awaitEarlierHandle(h Handle, lock proto.Lock) {
	earlier := t.handleOf(lock.File, lock.Owner)
	if earlier == nil || earlier == h || !earlier.Flushed() {
		return
	}
	select {
	case <-earlier.Done():
	case <-time.After(releaseDelay):
		if earlier.Releasing() {
			<-earlier.Done()
		}
	}
}

// FreeOwner frees an owner's locks on a file, as any close of the file does for a process's fcntl locks.
func (t *Table) FreeOwner(file block.Ino, owner proto.LockOwner) {
	t.free(file, t.holders(file, func(h holder) bool { return h.owner == owner }))
}

// FreeHandle frees the locks of the owners that last locked a file through a handle, at that handle's release.
func (t *Table) FreeHandle(file block.Ino, through Handle) {
	t.free(file, t.holders(file, func(h holder) bool { return h.through == through }))
}

func (t *Table) free(file block.Ino, holders []holder) {
	for _, h := range holders {
		if err := t.node.Unlock(file, h.owner); err != nil {
			t.unlockFailed(h.through.UID(), err)
		}
		if slices.Contains(t.node.LostLocks(file), h.owner) {
			if !h.through.Releasing() {
				continue // the loss counts until the handle is released
			}
			t.node.ForgetLostLock(file, h.owner)
		}
		t.remove(file, h)
	}
}
