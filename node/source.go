package node

import (
	"os"
	"syscall"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/store"
)

// A read conversation is a series of requests for one version. Each has a
// reply, and then the bytes. It ends with the first request without Hold.
const readStream = "node.read"

type readRequest struct {
	Version        block.VersionID
	Size           int64
	Offset, Length int64 `msgpack:",omitempty"`
	Hold           bool  `msgpack:",omitempty"`
	SameHost       bool  `msgpack:",omitempty"` // a path will do in place of the bytes
}

type readReply struct {
	// Path ends the conversation. Device and Inode tell its file from one that
	// has the same path in another container.
	Path          string `msgpack:",omitempty"`
	Device, Inode uint64 `msgpack:",omitempty"`
}

// source is one holder of a version, read over a connection or, on the same
// host, straight from its disk.
type source struct {
	node    *Node
	version block.Version
	holder  block.Node
	timeout time.Duration

	conn    *wire.Conn
	holding bool // the conversation goes on
	file    *os.File
}

func (s *source) read(first, count int, hold bool, deliver func(chunk int, data []byte)) error {
	offset := int64(first) * block.ChunkSize
	length := min(int64(count)*block.ChunkSize, s.version.Size-offset)
	if s.file == nil {
		req := readRequest{Version: s.version.ID, Size: s.version.Size, Offset: offset, Length: length, Hold: hold}
		req.SameHost = s.conn == nil && s.holder.Host == s.node.self.Host
		if err := s.request(req); err != nil {
			return err
		}
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	for chunk := first; chunk < first+count; chunk++ {
		offset, length := block.ChunkSpan(s.version.Size, chunk)
		data := buffer[:length]
		if err := s.receive(data, offset); err != nil {
			return err
		}
		if block.SumOf(data) != s.version.Sums.At(chunk) {
			return block.ErrCorrupt.Errorf("chunk %d from node %s does not match its checksum", chunk, s.holder.Name)
		}
		deliver(chunk, data)
	}
	return nil
}

func (s *source) request(req readRequest) (err error) {
	if s.conn == nil {
		if s.conn, err = s.node.endpoint.Open(s.holder.Addr, readStream, s.timeout); err != nil {
			return err
		}
	}
	if err := wire.Send(s.conn, req); err != nil {
		return err
	}
	reply, err := wire.Receive[readReply](s.conn)
	s.holding = req.Hold && err == nil && reply.Path == ""
	if err != nil || reply.Path == "" {
		return err
	}
	s.conn.Release()
	s.conn = nil
	if s.file = reply.open(); s.file == nil {
		req.SameHost = false
		return s.request(req)
	}
	return nil
}

// open returns the holder's own file, or nil if that cannot be had from here.
func (r readReply) open() *os.File {
	if info, err := os.Lstat(r.Path); err != nil || !info.Mode().IsRegular() || replyFor(r.Path, info) != r {
		return nil
	}
	file, _ := os.OpenFile(r.Path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	return file
}

func replyFor(path string, info os.FileInfo) readReply {
	st := info.Sys().(*syscall.Stat_t)
	return readReply{path, st.Dev, st.Ino}
}

func (s *source) receive(data []byte, offset int64) error {
	if s.file != nil {
		_, err := s.file.ReadAt(data, offset)
		return err
	}
	s.node.received.Add(int64(len(data)))
	return s.conn.ReadFull(data)
}

func (s *source) release() {
	if s.conn != nil && (!s.holding || wire.Send(s.conn, readRequest{}) == nil) {
		s.conn.Release()
	}
	s.abandon()
}

func (s *source) abandon() {
	if s.conn != nil {
		s.conn.Close()
	}
	if s.file != nil {
		s.file.Close()
	}
}

// serveReads is the holder's side of a read conversation.
func (n *Node) serveReads(conn *wire.Conn) error {
	req, err := wire.Receive[readRequest](conn)
	if err != nil {
		return err
	}
	copied, err := n.store.OpenUnchecked(req.Version, req.Size)
	if err != nil {
		return conn.SendError(err)
	}
	defer copied.Close()
	if path := copied.Path(); req.SameHost && path != "" {
		if info, err := copied.File.Stat(); err == nil {
			return wire.Send(conn, replyFor(path, info))
		}
	}
	for req.Version != 0 {
		if err := n.sendRange(conn, copied, req); err != nil || !req.Hold {
			return err
		}
		conn.SetTimeout(0) // a reader may keep a file open for as long as it likes
		if req, err = wire.Receive[readRequest](conn); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) sendRange(conn *wire.Conn, copied *store.Reader, req readRequest) error {
	conn.SetTimeout(n.timeout)
	if err := wire.Send(conn, readReply{}); err != nil {
		return err
	}
	n.sent.Add(req.Length)
	return conn.SendFile(copied.File, req.Offset, req.Length)
}
