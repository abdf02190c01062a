package session

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Link is the node's end of one epoch.
type Link struct {
	session *Session
	addr    string
	term    uint64
	epoch   proto.Epoch
	onEnd   func()
	life    context.Context
	cancel  context.CancelFunc
}

// Addr returns the leader's address.
func (l *Link) Addr() string { return l.addr }

// Epoch returns the epoch that the leader gave to the registration.
func (l *Link) Epoch() proto.Epoch { return l.epoch }

// Context ends with the link, and so before the next registration begins.
func (l *Link) Context() context.Context { return l.life }

// End gives up the link and the calls under way on it. If it was the current link,
// the node registers again. It is safe to call more than once.
func (l *Link) End() {
	l.onEnd()
	l.session.end(l)
}

// CallOnce makes one attempt at a call. If that fails with an error for which
// IsLinkFailure is true, the caller must end the link.
func CallOnce[Req, Rep any](l *Link, m proto.SessionMethod[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	return m.CallContext(l.life, l.session.endpoint, l.addr, timeout, proto.InEpoch[Req]{Epoch: l.epoch, Body: req})
}

// IsLinkFailure reports whether an error means that the leader did not answer, or no
// longer accepts the link. Any other error is the leader's answer to the call.
func IsLinkFailure(err error) bool {
	return errors.Is(err, block.ErrUnreachable) || errors.Is(err, block.ErrUnregistered) || errors.Is(err, block.ErrRefused)
}

// Leave tells the leader that the node is stopping. It follows End. A failure needs no
// handling, since the leader then finds the node dead.
func (l *Link) Leave(timeout time.Duration) {
	_, _ = proto.LeaveCall.Call(l.session.endpoint, l.addr, timeout, proto.InEpoch[proto.None]{Epoch: l.epoch})
}
