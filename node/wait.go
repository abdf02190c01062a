package node

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// patience is how long a wait ignores an interrupt. Most interrupts are signals
// that the caller does not care about, and most waits are over by then.
const patience = 250 * time.Millisecond

// await waits for done to close, or for an interrupt.
func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	case <-time.After(patience):
		return block.ErrInterrupted
	}
}

// impatient returns a context under which a call does not wait for another writer.
func impatient() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// withRoom tries again what failed for lack of space, once all that has been
// removed is really gone.
func (n *Node) withRoom(attempt func() error) error {
	err := attempt()
	if err != nil && block.KindOf(err) == block.ErrNoSpace && n.master.Reclaim(n.life) == nil {
		n.store.Settle()
		return attempt()
	}
	return err
}

func (n *Node) newCopy(create func() (*store.Draft, error)) (copied *store.Draft, err error) {
	err = n.withRoom(func() error {
		copied, err = create()
		return err
	})
	return copied, err
}
