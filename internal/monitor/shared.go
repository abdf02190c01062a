package monitor

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
)

// sharedTerm is just under the second at which the page asks.
const sharedTerm = 900 * time.Millisecond

// shared is an answer that serves everyone who asks at about the same time.
type shared[T any] struct {
	fetch func(ctx context.Context, last T) (T, error)

	flight singleflight.Group
	last   T // this and stale belong to the flight
	stale  time.Time
}

// get gives up when its context ends, and leaves the fetch to those who come next.
func (s *shared[T]) get(ctx context.Context) (none T, _ error) {
	select {
	case result := <-s.flight.DoChan("", s.renew):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (s *shared[T]) renew() (any, error) {
	if time.Now().Before(s.stale) {
		return s.last, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	fresh, err := s.fetch(ctx, s.last)
	if err == nil {
		s.last, s.stale = fresh, time.Now().Add(sharedTerm)
	}
	return fresh, err
}
