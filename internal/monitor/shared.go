package monitor

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
)

// shareFor is how long a result is reused: just under the second between the page's
// requests.
const shareFor = 900 * time.Millisecond

// sharedResult fetches a value once for all who ask for it at about the same time.
type sharedResult[T any] struct {
	fetch func(ctx context.Context, last T) (T, error)

	flight  singleflight.Group
	last    T // only renew uses last and expires, and flight runs one renew at a time
	expires time.Time
}

// get returns the value. If its context ends first, the fetch goes on for later callers.
func (s *sharedResult[T]) get(ctx context.Context) (none T, _ error) {
	select {
	case result := <-s.flight.DoChan("", s.renew):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (s *sharedResult[T]) renew() (any, error) {
	if time.Now().Before(s.expires) {
		return s.last, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	fresh, err := s.fetch(ctx, s.last)
	if err == nil {
		s.last, s.expires = fresh, time.Now().Add(shareFor)
	}
	return fresh, err
}
