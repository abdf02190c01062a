package peer

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/read"
)

// Source implements read.Peers.
func (c *Client) Source(ctx context.Context, holder block.Node, v block.Version, timeout time.Duration) read.Source {
	return &nodeSource{cfg: &c.cfg, ctx: ctx, node: holder, version: v, timeout: timeout}
}

// RelaySource implements read.Peers.
func (c *Client) RelaySource(ctx context.Context, relay block.Node, v block.Version, timeout time.Duration) read.Source {
	return &nodeSource{cfg: &c.cfg, ctx: ctx, node: relay, version: v, timeout: timeout, isRelay: true}
}

// nodeSource is the reader's end of a read conversation. If the node is on this host and
// answers with a path, the conversation ends, and a fileSource takes over.
type nodeSource struct {
	cfg     *Config
	ctx     context.Context
	node    block.Node
	version block.Version
	timeout time.Duration
	isRelay bool

	conn *wire.Conn  // nil before the first request, and once there is a file
	kept bool        // the node waits for another request
	file *fileSource // nil while the bytes come over conn
}

func (s *nodeSource) Request(offset, length int64, keep bool) error {
	_, err := s.request(readRequest{Offset: offset, Length: length, Keep: keep})
	return err
}

func (s *nodeSource) ReadChunk(p []byte, offset int64) error {
	if s.file != nil {
		return s.file.ReadChunk(p, offset)
	}
	return s.receive(p)
}

func (s *nodeSource) ReadPart(p []byte, offset int64) error {
	chunkSum := s.version.Sums.At(int(offset / block.ChunkSize))
	reply, err := s.request(readRequest{Offset: offset, Length: int64(len(p)), Keep: true, ChunkSum: &chunkSum})
	if err != nil {
		return err
	} else if s.file != nil {
		return s.file.ReadPart(p, offset)
	}
	if err = s.receive(p); err == nil && block.SumOf(p) != reply.Sum {
		return block.ErrCorrupt.Errorf("bytes from node %s do not match their checksum", s.node.Name)
	}
	return err
}

// request leaves the bytes waiting on s.conn, or else s.file open.
func (s *nodeSource) request(req readRequest) (readReply, error) {
	if s.file != nil {
		return readReply{}, nil
	}
	req.Version, req.Size, req.Relay = s.version.ID, s.version.Size, s.isRelay
	req.SameHost = s.conn == nil && s.node.Host == s.cfg.Self.Host
	reply, err := s.exchange(req)
	if err != nil || reply.Path == "" {
		return reply, err
	}
	s.conn.Release()
	s.conn = nil
	if file, ok := openHoldersFile(reply, s.version.ID); ok {
		s.file = &fileSource{file: file, version: s.version}
		return readReply{}, nil
	}
	req.SameHost = false
	return s.exchange(req)
}

func (s *nodeSource) exchange(req readRequest) (reply readReply, err error) {
	if s.conn == nil {
		if err := s.connect(); err != nil {
			return reply, err
		}
	}
	if err := wire.Send(s.conn, req); err != nil {
		return reply, err
	}
	reply, err = wire.Receive[readReply](s.conn)
	s.kept = req.Keep && err == nil && reply.Path == ""
	if err == nil && reply.Path != "" && !req.SameHost {
		return reply, block.ErrIO.Errorf("node %s sent a path in place of bytes", s.node.Name)
	}
	return reply, err
}

func (s *nodeSource) connect() error {
	conn, err := s.cfg.Endpoint.OpenContext(s.ctx, s.node.Addr, readStream, s.timeout)
	if err != nil {
		return err
	}
	s.conn = conn
	if s.ctx.Done() != nil {
		context.AfterFunc(s.ctx, func() { conn.Close() })
	}
	return nil
}

func (s *nodeSource) receive(p []byte) error {
	s.cfg.Counters.AddReceived(int64(len(p)))
	return s.conn.ReadFull(p)
}

// Release keeps the connection for another conversation, if this one can be ended.
func (s *nodeSource) Release() {
	if s.conn != nil && (!s.kept || wire.Send(s.conn, readRequest{}) == nil) {
		s.conn.Release()
	}
	s.Abort()
}

func (s *nodeSource) Abort() {
	if s.conn != nil {
		s.conn.Close() // does nothing after its Release
	}
	if s.file != nil {
		s.file.Abort()
	}
}
