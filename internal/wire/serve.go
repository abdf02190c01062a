package wire

import (
	"errors"
	"net"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// handlerTimeout is the timeout that a handler's Conn starts with.
const handlerTimeout = 30 * time.Second

// handler is what a name stands for. Calls, conversations and whole
// connections share one set of names.
type handler struct {
	converse func(*Conn) error
	direct   callee // set for a Method
}

// handover tells a dialer that the connection is now its own.
type handover struct{}

var errHandedOver = errors.New("the connection has a new owner")

// HandleStream has f hold the server's side of each conversation of that name.
// If f returns nil, having read all that the dialer sent, the connection is
// flushed and reused. If f returns an error it is closed, so a handler that
// has answered with SendError returns nil.
func (e *Endpoint) HandleStream(name string, f func(*Conn) error) {
	e.register(name, handler{converse: f})
}

// HandleConn gives f each connection that Dial makes to that name. It is for f
// to close the connection, which it may do after returning.
func (e *Endpoint) HandleConn(name string, f func(net.Conn)) {
	e.HandleStream(name, func(c *Conn) error {
		if err := sendNow(c, handover{}); err != nil {
			return err
		}
		if err := c.link.SetDeadline(time.Time{}); err != nil {
			return err
		}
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

// serve holds one conversation after another, until one ends the link.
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

// hangUp closes a link, after saying what was wrong if it was a frame.
func (e *Endpoint) hangUp(c *Conn) {
	defer c.link.Close()
	if c.fault == nil {
		return
	}
	e.log.Warn("refused a message", "peer", c.link.peer, "error", c.fault)
	farewell := &Conn{link: c.link, timeout: handlerTimeout}
	if writeFrame(farewell, frameHangUp, block.Portable(block.ErrUnreachable.Errorf("%s refused a message: %v", e.Addr(), c.fault))) == nil {
		_ = farewell.Flush() // it may have gone already
	}
}

func (e *Endpoint) converse(c *Conn, name string) error {
	h, err := e.lookup(name)
	if err != nil {
		// Nobody knows where the rest of this conversation ends.
		return errors.Join(err, writeFrame(c, frameHangUp, block.Portable(err)))
	}
	return h.converse(c)
}
