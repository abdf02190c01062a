package wire

import (
	"context"
	"errors"
	"net"
	"time"
)

const (
	maxHandshakes    = 512
	handshakeTimeout = 5 * time.Second
	// handshakeGrace is how long a handshake is safe from being pushed out.
	// Without it, a burst of members would push out one another.
	handshakeGrace = time.Second
	acceptRetry    = 100 * time.Millisecond
)

// accept serves connections until the listener is closed.
func (e *Endpoint) accept(listener *net.TCPListener) {
	var strangers lobby
	for {
		tcp, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			e.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		l := newLink(tcp, tcp.RemoteAddr().String())
		if e.track(l, inbound) != nil {
			return
		}
		ctx, leave := strangers.enter(e.ctx)
		e.running.Go(func() {
			err := e.credentials.welcome(ctx, l, e.admit)
			leave()
			if err != nil {
				e.log.Debug("handshake failed", "peer", l.peer, "error", err)
				l.Close()
				return
			}
			e.serve(l)
		})
	}
}

// lobby bounds the connections that have not finished their handshake. Its seats
// are taken in turn, and a newcomer pushes out whoever is still in its seat, so
// strangers that stay silent cannot keep members out.
type lobby struct {
	seats [maxHandshakes]seat
	next  int
}

type seat struct {
	taken time.Time
	empty <-chan struct{}
	leave context.CancelFunc
}

// enter waits for a seat, at most for handshakeGrace. The context that it
// returns ends when the seat is lost or left.
func (l *lobby) enter(ctx context.Context) (context.Context, context.CancelFunc) {
	s := &l.seats[l.next]
	l.next = (l.next + 1) % len(l.seats)
	if s.leave != nil {
		select {
		case <-s.empty:
		case <-time.After(handshakeGrace - time.Since(s.taken)):
			s.leave()
		}
	}
	ctx, leave := context.WithTimeout(ctx, handshakeTimeout)
	*s = seat{taken: time.Now(), empty: ctx.Done(), leave: leave}
	return ctx, leave
}
