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
	// handshakeGrace is how long a handshake keeps its slot for certain. Without it, a
	// burst of members would cut off one another's handshakes.
	handshakeGrace = time.Second
	acceptRetry    = 100 * time.Millisecond
)

// accept serves connections until the listener is closed.
func (e *Endpoint) accept(listener *net.TCPListener) {
	var handshakes handshakeSlots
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
		l := newLink(tcp, tcp.RemoteAddr().String(), &e.threads)
		if e.track(l, inbound) != nil {
			return
		}
		ctx, release := handshakes.acquire(e.ctx)
		e.running.Go(func() {
			err := e.credentials.handshakeAsServer(ctx, l, e.admit)
			release()
			if err != nil {
				e.log.Debug("handshake failed", "peer", l.peer, "error", err)
				l.Close()
				return
			}
			e.serve(l)
		})
	}
}

// handshakeSlots bounds the connections that have not finished their handshake. The slots
// are used in rotation, and a new connection cuts off the one that still has its slot. So
// clients that connect and stay silent cannot keep members out.
type handshakeSlots struct {
	slots [maxHandshakes]handshakeSlot
	next  int
}

type handshakeSlot struct {
	taken   time.Time
	free    <-chan struct{}
	release context.CancelFunc
}

// acquire waits for the next slot, at most for handshakeGrace. The context that it returns
// ends when the slot is released or taken away.
func (l *handshakeSlots) acquire(ctx context.Context) (context.Context, context.CancelFunc) {
	s := &l.slots[l.next]
	l.next = (l.next + 1) % len(l.slots)
	if s.release != nil {
		select {
		case <-s.free:
		case <-time.After(handshakeGrace - time.Since(s.taken)):
			s.release()
		}
	}
	ctx, release := context.WithTimeout(ctx, handshakeTimeout)
	*s = handshakeSlot{taken: time.Now(), free: ctx.Done(), release: release}
	return ctx, release
}
