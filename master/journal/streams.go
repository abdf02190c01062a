package journal

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
)

// streams gives Raft its connections, on the node's own port. Raft's address for a
// member is its journal's ID, since a node can move, and a message must never
// reach another journal that has taken its port.
type streams struct {
	cfg      Config
	self     ID
	watch    *diskWatch
	accepted chan net.Conn
	life     context.Context
	end      context.CancelFunc
}

func streamName(to ID) string { return "raft/" + string(to) }

// ownStreamName is for a journal's calls to itself.
func ownStreamName(self ID) string { return streamName(self) + "/own" }

// newStreams takes connections from other journals only while hasOthers says so.
func newStreams(disk *files, cfg Config, self ID, hasOthers func() bool) *streams {
	s := &streams{cfg: cfg, self: self, watch: &disk.watch, accepted: make(chan net.Conn)}
	s.life, s.end = context.WithCancel(disk.intact)
	cfg.Endpoint.HandleConn(ownStreamName(self), s.pass)
	cfg.Endpoint.HandleConn(streamName(self), func(conn net.Conn) {
		// With a hung disk, Raft would keep each connection until the disk answers.
		if s.watch.isHung() || !hasOthers() {
			conn.Close()
		} else {
			s.pass(conn)
		}
	})
	return s
}

func (s *streams) pass(conn net.Conn) {
	select {
	case s.accepted <- conn:
	case <-s.life.Done():
		conn.Close()
	}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return s.adopt(conn), nil
	case <-s.life.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	to := ID(address)
	addr, found := s.cfg.Locate(to.Node())
	name := streamName(to)
	if to == s.self {
		addr, name = s.cfg.Endpoint.Addr(), ownStreamName(to)
	} else if !found || s.life.Err() != nil || s.watch.isHung() {
		return nil, block.ErrUnreachable
	}
	conn, err := s.cfg.Endpoint.Dial(addr, name, timeout)
	if err != nil {
		return nil, err
	}
	return &outgoing{stream: s.adopt(conn), watch: s.watch}, nil
}

func (s *streams) Addr() net.Addr { return &net.UnixAddr{Name: string(s.self)} }

func (s *streams) Close() error {
	s.end()
	return nil
}

// stream is a connection that sends nothing more once its journal has broken or
// closed.
type stream struct {
	net.Conn
	life   context.Context
	forget func() bool
}

func (s *streams) adopt(conn net.Conn) stream {
	return stream{conn, s.life, context.AfterFunc(s.life, func() { conn.Close() })}
}

func (s stream) Write(p []byte) (int, error) {
	if err := s.life.Err(); err != nil {
		return 0, err
	}
	return s.Conn.Write(p)
}

func (s stream) Close() error {
	s.forget()
	return s.Conn.Close()
}
