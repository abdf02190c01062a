package wire

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// Method is a call: one request, then one reply or one error.
type Method[Req, Rep any] struct{ Name string }

// anyCallHandler is a callHandler with any request and reply types.
type anyCallHandler interface{ converse(*Conn) error }

type callHandler[Req, Rep any] func(Req) (Rep, error)

// Handle has f answer the method's calls, each on its connection's goroutine.
func (m Method[Req, Rep]) Handle(e *Endpoint, f func(Req) (Rep, error)) {
	a := callHandler[Req, Rep](f)
	e.register(m.Name, handler{converse: a.converse, direct: a})
}

func (f callHandler[Req, Rep]) converse(c *Conn) error {
	req, err := Receive[Req](c)
	if err != nil {
		return err
	}
	rep, err := f(req)
	if err == nil {
		err = Send(c, rep)
	}
	if err != nil {
		return c.SendError(err)
	}
	return nil
}

// Call runs the method at addr, at most once: after block.ErrUnreachable it
// may or may not have run. A timeout of 0 is no limit.
//
// A call to the endpoint's own address runs the handler on the caller's
// goroutine, with no timeout. Request and reply are then shared, not copied.
func (m Method[Req, Rep]) Call(e *Endpoint, addr string, timeout time.Duration, req Req) (Rep, error) {
	return m.CallContext(context.Background(), e, addr, timeout, req)
}

// CallContext is Call, but a remote call fails with block.ErrUnreachable when ctx ends.
func (m Method[Req, Rep]) CallContext(ctx context.Context, e *Endpoint, addr string, timeout time.Duration, req Req) (Rep, error) {
	var none Rep
	if err := ctx.Err(); err != nil {
		return none, unreachable(addr, err)
	}
	if addr == e.Addr() {
		return m.callDirectly(e, req)
	}
	start := time.Now()
	c, err := e.OpenContext(ctx, addr, m.Name, timeout)
	if err != nil {
		return none, err
	}
	defer context.AfterFunc(ctx, func() { c.Close() })()
	c.SetTimeout(remaining(timeout, start))
	if err := Send(c, req); err != nil {
		c.Close()
		return none, err
	}
	defer c.Release()
	c.SetTimeout(remaining(timeout, start))
	return Receive[Rep](c)
}

func (m Method[Req, Rep]) callDirectly(e *Endpoint, req Req) (Rep, error) {
	var none Rep
	h, err := e.lookup(m.Name)
	if err != nil {
		return none, err
	}
	f, ok := h.direct.(callHandler[Req, Rep])
	if !ok {
		return none, block.ErrInvalid.Errorf("%q is served with other types", m.Name)
	}
	rep, err := f(req)
	if err != nil {
		return none, block.Portable(err) // as a remote caller would see it
	}
	return rep, nil
}
