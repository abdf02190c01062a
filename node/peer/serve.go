package peer

import (
	"errors"
	"os"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/read"
)

// serveRead is the holder's end of a read conversation.
func (s *Server) serveRead(conn *wire.Conn) error {
	first, err := wire.Receive[readRequest](conn)
	if err != nil {
		return err
	}
	if err := first.validate(first); err != nil {
		return conn.SendError(err)
	}
	// The fetch is tried before the store, since it may be sealed into the store at any moment.
	if services, registered := s.services.Peek(); registered && first.Relay {
		if relay, ok := services.Reader.OpenRelay(first.Version); ok {
			defer relay.Close()
			return s.answerRequests(conn, first, func(req readRequest) error { return sendRelayed(conn, relay, req) })
		}
	}
	copied, err := s.store.OpenUnchecked(first.Version, first.Size)
	if err != nil {
		if services, registered := s.services.Peek(); registered && errors.Is(err, block.ErrNotFound) {
			services.Master.ReportWithoutOrders() // the reader asks the master next, which may not have heard of an eviction
		}
		return conn.SendError(err)
	}
	defer copied.Close()
	if path := copied.Path(); first.SameHost && path != "" {
		if info, err := copied.File.Stat(); err == nil {
			return wire.Send(conn, pathReply(path, info))
		}
	}
	return s.answerRequests(conn, first, func(req readRequest) error {
		if req.ChunkSum != nil {
			return sendPart(conn, copied.File, req)
		}
		return errors.Join(wire.Send(conn, readReply{}), conn.SendFile(copied.File, req.Offset, req.Length))
	})
}

// answerRequests answers a conversation's first request, and those that follow it.
func (s *Server) answerRequests(conn *wire.Conn, first readRequest, answer func(readRequest) error) (err error) {
	for req := first; req.Version != 0; {
		if err := req.validate(first); err != nil {
			return conn.SendError(err)
		}
		conn.SetTimeout(s.cfg.Timeout)
		s.cfg.Counters.AddSent(req.Length)
		if err := answer(req); err != nil || !req.Keep {
			return err
		}
		conn.SetTimeout(0) // a reader may keep a file open for as long as it likes
		if req, err = wire.Receive[readRequest](conn); err != nil {
			return err
		}
	}
	return nil
}

// sendRelayed flushes each chunk, since the next may be slow to arrive.
func sendRelayed(conn *wire.Conn, relay read.Relay, req readRequest) error {
	return errors.Join(wire.Send(conn, readReply{}), relay.Send(req.Offset, req.Length, func(file *os.File, offset, length int64) error {
		return errors.Join(conn.SendFile(file, offset, length), conn.Flush())
	}))
}

// sendPart checks a chunk for a reader who wants too little of it to do that, and gives
// the part a checksum of its own for the way.
func sendPart(conn *wire.Conn, file *os.File, req readRequest) error {
	buffer := block.NewBuffer()
	defer buffer.Free()
	part, err := readCheckedPart(file, buffer, req.Size, *req.ChunkSum, req.Offset, req.Length)
	if err != nil {
		return errors.Join(conn.SendError(err), err)
	}
	if err := wire.Send(conn, readReply{Sum: block.SumOf(part)}); err != nil {
		return err
	}
	_, err = conn.Write(part)
	return err
}
