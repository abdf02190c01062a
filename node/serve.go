package node

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/store"
)

// serve answers peers.
func (n *Node) serve() {
	n.endpoint.HandleStream(readStream, n.serveReads)
	n.endpoint.HandleStream(replicateStream, n.receiveReplica)
	verifyCall.Handle(n.endpoint, vetted(block.Version.Check, n.verifyCopy))
	syncCall.Handle(n.endpoint, vetted(checkSize, n.syncCopy))
	warmCall.Handle(n.endpoint, vetted(checkView, n.warm))
	n.endpoint.HandleStream(scrubStream, n.serveScrub)
	retireCall.Handle(n.endpoint, n.serveRetire)
	n.endpoint.HandleStream(readSmallStream, n.serveSmall)
	copiesCall.Handle(n.endpoint, n.listCopies)
	uncacheCall.Handle(n.endpoint, n.dropCached)
}

// awaitReady holds a peer's request until the node has registered.
func (n *Node) awaitReady() error {
	select {
	case <-n.ready:
		return nil
	case <-n.life.Done():
		return block.ErrUnreachable.Errorf("node %s is stopping", n.self.Name)
	}
}

func (n *Node) isReady() bool {
	select {
	case <-n.ready:
		return true
	default:
		return false
	}
}

// serveReads is the holder's side of a read conversation.
func (n *Node) serveReads(conn *wire.Conn) error {
	req, err := wire.Receive[readRequest](conn)
	if err != nil {
		return err
	}
	if err := req.check(req); err != nil {
		return conn.SendError(err)
	}
	// The fetch comes first, since it may be sealed into the store at any moment.
	if req.Relay {
		if relay := n.relay(req.Version); relay != nil {
			defer relay.close()
			return n.answerReads(conn, req, func(req readRequest) error {
				return errors.Join(wire.Send(conn, readReply{}), relay.sendRange(conn, req.Offset, req.Length))
			})
		}
	}
	copied, err := n.store.OpenUnchecked(req.Version, req.Size)
	if err != nil {
		if errors.Is(err, block.ErrNotFound) && n.isReady() {
			n.master.ReportCopies() // the reader asks the master next, which may not have heard of an eviction
		}
		return conn.SendError(err)
	}
	defer copied.Close()
	if path := copied.Path(); req.SameHost && path != "" {
		if info, err := copied.File.Stat(); err == nil {
			return wire.Send(conn, replyFor(path, info))
		}
	}
	return n.answerReads(conn, req, func(req readRequest) error {
		if req.ChunkSum != nil {
			return sendPart(conn, copied, req)
		}
		return errors.Join(wire.Send(conn, readReply{}), conn.SendFile(copied.File, req.Offset, req.Length))
	})
}

func (n *Node) answerReads(conn *wire.Conn, first readRequest, answer func(readRequest) error) (err error) {
	for req := first; req.Version != 0; {
		if err := req.check(first); err != nil {
			return conn.SendError(err)
		}
		conn.SetTimeout(n.timeout)
		n.sent.Add(req.Length)
		if err := answer(req); err != nil || !req.Hold {
			return err
		}
		conn.SetTimeout(0) // a reader may keep a file open for as long as it likes
		if req, err = wire.Receive[readRequest](conn); err != nil {
			return err
		}
	}
	return nil
}

// sendPart checks a chunk for a reader who wants too little of it to do that.
func sendPart(conn *wire.Conn, copied *store.Reader, req readRequest) error {
	buffer := block.NewBuffer()
	defer buffer.Free()
	part, err := readPart(copied.File, buffer, req)
	if err != nil {
		return errors.Join(conn.SendError(err), err)
	}
	if err := wire.Send(conn, readReply{Sum: block.SumOf(part)}); err != nil {
		return err
	}
	_, err = conn.Write(part)
	return err
}
