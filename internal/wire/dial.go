package wire

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

// Open starts a conversation with the handler of that name at addr. Nothing is
// sent until the Conn is flushed. The timeout bounds the dial, if one is
// needed, and then each operation. End the conversation with Release or Close.
func (e *Endpoint) Open(addr, name string, timeout time.Duration) (*Conn, error) {
	return e.OpenContext(context.Background(), addr, name, timeout)
}

// OpenContext is Open, but gives the dial up when ctx ends.
func (e *Endpoint) OpenContext(ctx context.Context, addr, name string, timeout time.Duration) (*Conn, error) {
	l := e.pool.take(addr)
	if l == nil {
		var err error
		if l, err = e.connect(ctx, addr, timeout); err != nil {
			return nil, err
		}
	}
	return e.open(l, name, timeout)
}

// RawConn is a connection that carries no frames.
type RawConn interface {
	net.Conn
	Delivered() (bytes uint64) // see Conn.Delivered
}

// Dial returns a new connection, with no deadline, to the function that HandleConn
// registered under that name at addr. The dialer must write first.
func (e *Endpoint) Dial(addr, name string, timeout time.Duration) (net.Conn, error) {
	return e.DialContext(context.Background(), addr, name, timeout)
}

// DialContext is Dial, but gives up when ctx ends.
func (e *Endpoint) DialContext(ctx context.Context, addr, name string, timeout time.Duration) (RawConn, error) {
	start := time.Now()
	l, err := e.connect(ctx, addr, timeout)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { l.Close() })()
	c, err := e.open(l, name, remaining(timeout, start))
	if err != nil {
		return nil, err
	}
	if _, err = Receive[handover](c); err == nil {
		err = c.check(l.SetDeadline(time.Time{}))
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// IsVacant reports whether the machine at addr answers that nothing listens there.
func IsVacant(addr string, timeout time.Duration) bool {
	conn, err := net.DialTimeout("tcp", addr, timeout)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func (e *Endpoint) open(l *link, name string, timeout time.Duration) (*Conn, error) {
	c := &Conn{link: l, pool: &e.pool, timeout: timeout}
	if err := writeFrame(c, frameOpen, &name); err != nil {
		l.Close()
		return nil, err
	}
	return c, nil
}

// connect returns a new link to a member of the cluster.
func (e *Endpoint) connect(caller context.Context, addr string, timeout time.Duration) (*link, error) {
	ctx, cancel := withTimeout(e.ctx, timeout)
	defer cancel()
	defer context.AfterFunc(caller, cancel)()
	l, err := dialLink(ctx, addr, &e.threads)
	if err != nil {
		return nil, err
	}
	if err := e.track(l, outbound); err != nil {
		return nil, err
	}
	answer, err := e.credentials.handshakeAsDialer(ctx, l)
	if err != nil {
		l.Close()
		return nil, err
	}
	if err := answer.check(e.Cluster()); err != nil {
		l.Close()
		return nil, refused(addr, err)
	}
	if answer.Full != "" {
		l.Close()
		return nil, unreachable(addr, errors.New(answer.Full))
	}
	return l, nil
}
