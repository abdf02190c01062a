package task

import (
	"context"
	"time"
)

// Sleep waits for d and returns true. It returns false as soon as ctx ends.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Offer sends a value if the channel can take it at once, and otherwise drops it.
// On a channel with room for one value, many offers wake the receiver only once.
func Offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
