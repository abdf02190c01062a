package session

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Call makes a call, and repeats it as Retry does.
func Call[Req, Rep any](ctx context.Context, s *Session, m proto.SessionMethod[Req, Rep], req Req) (Rep, error) {
	return CallWithin(ctx, s, m, proto.CallTimeout, req)
}

// CallWithin is Call with another timeout for each attempt.
func CallWithin[Req, Rep any](ctx context.Context, s *Session, m proto.SessionMethod[Req, Rep], timeout time.Duration, req Req) (reply Rep, err error) {
	err = s.Retry(ctx, func(l *Link) error {
		reply, err = CallOnce(l, m, timeout, req)
		return err
	})
	return reply, err
}

// Retry runs attempt on the current link. Until the session's timeout, it runs it again
// after block.ErrBusy, and after a link failure once the node has registered again.
//
// The context is checked only between attempts. Most interrupts are signals that the
// calling program does not care about, and should not fail a call that is going well.
func (s *Session) Retry(ctx context.Context, attempt func(*Link) error) error {
	deadline := time.Now().Add(s.timeout)
	// An attempt that got no answer may have taken effect, and an interrupted program
	// would repeat it as a new operation. So after one, interrupts are ignored for
	// as long as a failover takes.
	var uninterruptibleUntil time.Time
	interrupted := func() bool { return ctx.Err() != nil && time.Now().After(uninterruptibleUntil) }
	for {
		l, err := s.awaitLink(deadline, interrupted)
		if err != nil {
			return err
		}
		switch err = attempt(l); {
		case IsLinkFailure(err):
			l.End()
			if errors.Is(err, block.ErrUnreachable) && uninterruptibleUntil.IsZero() {
				uninterruptibleUntil = time.Now().Add(proto.DeadAfter)
			}
		case !errors.Is(err, block.ErrBusy):
			return err
		case interrupted():
			return block.ErrInterrupted
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// awaitLink returns the current link, once there is one.
func (s *Session) awaitLink(deadline time.Time, interrupted func() bool) (*Link, error) {
	for {
		l, linked := s.state()
		if l != nil {
			return l, nil
		}
		select {
		case <-linked:
		case <-s.stopped:
			return nil, block.ErrUnreachable.Errorf("the node is stopping")
		case <-time.After(min(proto.PollWait, time.Until(deadline))):
			if interrupted() {
				return nil, block.ErrInterrupted
			}
			if !time.Now().Before(deadline) {
				return nil, block.ErrUnreachable.Errorf("no master has answered for %s", s.timeout)
			}
		}
	}
}
