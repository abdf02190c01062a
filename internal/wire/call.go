package wire

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// Method is a call: one request, then one reply or one error.
type Method[Req, Rep any] struct {
	Name string
	// Pipelined lets the method's calls share one connection, and its writes, when many are
	// under way to one peer. It suits a method whose replies are small, since a large one
	// delays the others while it is sent. Other methods never wait behind any call.
	Pipelined bool
}

// anyCallHandler is a callHandler with any request and reply types.
type anyCallHandler interface {
	// answer runs a call, and appends the frame of its reply.
	answer(request []byte, reply *bytes.Buffer) error
}

type callHandler[Req, Rep any] func(Req) (Rep, error)

// Handle has f answer the method's calls, which may be concurrent.
func (m Method[Req, Rep]) Handle(e *Endpoint, f func(Req) (Rep, error)) {
	a := callHandler[Req, Rep](f)
	e.register(m.Name, handler{converse: a.converse, call: a})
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

func (f callHandler[Req, Rep]) answer(request []byte, reply *bytes.Buffer) error {
	req, err := codec.Unmarshal[Req](request)
	if err != nil {
		return block.ErrUnreachable.Errorf("the server refused a message: %v", err)
	}
	rep, err := f(req)
	if err != nil {
		return err
	}
	return appendFrame(reply, frameMessage, &rep)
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
	if m.Pipelined {
		if p := e.pipelines.choose(addr); p == nil {
			defer e.pipelines.endLoneCall(addr)
		} else if rep, err := m.callPipelined(ctx, p, timeout, req); !errors.Is(err, errNotPipelined) {
			return rep, err
		}
	}
	return m.callAlone(ctx, e, addr, timeout, req)
}

func (m Method[Req, Rep]) callPipelined(ctx context.Context, p *pipeline, timeout time.Duration, req Req) (Rep, error) {
	var none Rep
	request, err := encodeRequest(m.Name, &req)
	if err != nil {
		return none, err
	}
	reply, err := p.call(ctx, timeout, request)
	if err != nil {
		return none, err
	}
	rep, sent, err := decodeFrame[Rep](reply)
	if err != nil {
		return none, unreachable(p.addr, err)
	} else if sent != nil {
		return none, sent
	}
	return rep, nil
}

// callAlone makes a call on a connection that carries nothing else meanwhile.
func (m Method[Req, Rep]) callAlone(ctx context.Context, e *Endpoint, addr string, timeout time.Duration, req Req) (Rep, error) {
	var none Rep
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
	f, ok := h.call.(callHandler[Req, Rep])
	if !ok {
		return none, block.ErrInvalid.Errorf("%q is served with other types", m.Name)
	}
	rep, err := f(req)
	if err != nil {
		return none, block.Portable(err) // as a remote caller would see it
	}
	return rep, nil
}
