package wire

import (
	"errors"
	"net"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// handlerTimeout is the timeout that a handler's Conn starts with.
const handlerTimeout = 30 * time.Second

// handler serves one name. Calls, conversations and whole connections share one set of
// names.
type handler struct {
	converse func(*Conn) error
	call     anyCallHandler // set for a Method
}

// handover tells a dialer that the connection is now its own.
type handover struct{}

var errHandedOver = errors.New("the connection has a new owner")

// HandleStream has f run the server's side of each conversation of that name. If f returns
// nil, having read all that the dialer sent, the connection is flushed and reused. If f
// returns an error the connection is closed, so a handler that has answered with SendError
// returns nil.
func (e *Endpoint) HandleStream(name string, f func(*Conn) error) {
	e.register(name, handler{converse: f})
}

// HandleConn gives f each connection that Dial makes to that name. f owns the connection,
// and may close it after returning.
func (e *Endpoint) HandleConn(name string, f func(net.Conn)) {
	e.HandleStream(name, func(c *Conn) error {
		if err := sendNow(c, handover{}); err != nil {
			return err
		}
		if err := c.link.SetDeadline(time.Time{}); err != nil {
			return err
		}
		c.link.tcp.NeverBusyPoll() // a follower's next append is too far off for that to pay
		f(c.link)
		return errHandedOver
	})
}

func (e *Endpoint) register(name string, h handler) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handlers[name] = h
}

func (e *Endpoint) lookup(name string) (handler, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	h, ok := e.handlers[name]
	if !ok || e.closed {
		return handler{}, block.ErrUnreachable.Errorf("%s does not serve %q", e.Addr(), name)
	}
	return h, nil
}

// serve runs one conversation after another, until one ends the link.
func (e *Endpoint) serve(l *link) {
	for {
		c := &Conn{link: l}
		name, err := readFrame[string](c, frameOpen)
		if err != nil {
			e.hangUp(c)
			return
		}
		c.SetTimeout(handlerTimeout)
		err = e.converse(c, name)
		if errors.Is(err, errHandedOver) {
			return
		}
		if err := errors.Join(err, c.Flush()); err != nil {
			e.log.Debug("conversation failed", "name", name, "peer", l.peer, "error", err)
			e.hangUp(c)
			return
		}
		if c.ended.Swap(true) {
			return // Close got there first
		}
	}
}

// hangUp closes a link. If the cause was a refused frame, it first tells the other side
// why.
func (e *Endpoint) hangUp(c *Conn) {
	defer c.link.Close()
	if c.badFrame == nil {
		return
	}
	e.log.Warn("refused a message", "peer", c.link.peer, "error", c.badFrame)
	last := &Conn{link: c.link, timeout: handlerTimeout}
	if writeFrame(last, frameHangUp, block.Portable(block.ErrUnreachable.Errorf("%s refused a message: %v", e.Addr(), c.badFrame))) == nil {
		_ = last.Flush() // the other side may have gone already
	}
}

func (e *Endpoint) converse(c *Conn, name string) error {
	h, err := e.lookup(name)
	if err != nil {
		// Only its handler could tell where this conversation ends, so the link cannot be
		// reused.
		return errors.Join(err, writeFrame(c, frameHangUp, block.Portable(err)))
	}
	return h.converse(c)
}
