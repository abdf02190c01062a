package journal

import (
	"net"
	"time"

	"github.com/blockfs/blockfs/internal/wire"
)

// outgoing is a connection on which this journal calls another. Raft gives each call
// a fixed deadline, which a large batch on a slow link would miss every time. Here a
// call goes on past it for as long as its bytes keep arriving. Raft uses a connection
// from one goroutine at a time.
type outgoing struct {
	stream
	watch    *diskWatch
	deadline time.Time
}

func (o *outgoing) SetDeadline(deadline time.Time) error {
	o.deadline = deadline
	return nil
}

func (o *outgoing) Read(p []byte) (int, error) {
	defer o.closeIfStalled()()
	return o.stream.Read(p)
}

func (o *outgoing) Write(p []byte) (int, error) {
	if o.watch.isHung() {
		return 0, errDiskHung
	}
	defer o.closeIfStalled()()
	return o.stream.Write(p)
}

// closeIfStalled closes the connection once the deadline has passed and nothing has
// been delivered for rpcTimeout, unless stop is called first. A socket's own deadline
// will not do, since TLS cannot go on after a write has timed out.
func (o *outgoing) closeIfStalled() (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(max(time.Until(o.deadline)-rpcTimeout, 0)+waitPoll, func() { watchDelivery(o.Conn, stopped) })
	return func() {
		timer.Stop()
		close(stopped)
	}
}

func watchDelivery(conn net.Conn, stopped <-chan struct{}) {
	for {
		before := wire.Delivered(conn)
		select {
		case <-stopped:
			return
		case <-time.After(rpcTimeout):
		}
		if wire.Delivered(conn) == before {
			conn.Close()
			return
		}
	}
}
