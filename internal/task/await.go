package task

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// interruptGrace is how long a wait ignores an interrupt. Most interrupts are signals
// that the caller does not care about, and most waits are over by then.
const interruptGrace = 250 * time.Millisecond

// Await waits for done to close. It fails with block.ErrInterrupted shortly after ctx ends.
func Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	case <-time.After(interruptGrace):
		return block.ErrInterrupted
	}
}
