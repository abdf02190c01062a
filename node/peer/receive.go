package peer

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/store"
)

// incomingReplica is a replica that a peer is sending. After a failure it stores nothing
// more, but the conversation goes on to the seal, where the sender learns the cause.
type incomingReplica struct {
	copies  *local.Copies
	draft   *store.Writer
	failure error
}

// receiveReplica is the receiver's end of a replicate conversation.
func (s *Server) receiveReplica(conn *wire.Conn) error {
	offer, err := wire.Receive[Offer](conn)
	if err != nil {
		return err
	}
	replica := s.accept(offer)
	if replica.failure == nil {
		defer replica.draft.Close()
	}
	conn.SetTimeout(0) // a writer may keep a file open for as long as it likes
	for {
		p, err := wire.Receive[piece](conn)
		if err != nil {
			return err
		}
		if p.Seal == nil {
			if err := s.receivePiece(conn, p, &replica); err != nil {
				return err
			}
			continue
		}
		differing, err := replica.seal(*p.Seal)
		if err != nil {
			return conn.SendError(err)
		} else if len(differing) == 0 {
			return wire.Send(conn, sealReply{Held: s.store.State(p.Seal.Version.ID)})
		}
		if err := wire.Send(conn, sealReply{Differing: differing}); err != nil {
			return err
		}
	}
}

// accept starts a replica: as the offer's base if this node has that, and else empty.
func (s *Server) accept(o Offer) incomingReplica {
	if o.Peer != s.cfg.Self.ID {
		return incomingReplica{failure: errWrongNode}
	}
	if err := o.validate(); err != nil {
		return incomingReplica{failure: err}
	}
	services, err := s.awaitServices()
	if err != nil {
		return incomingReplica{failure: err}
	}
	spec := store.Spec{Version: o.Version, Level: o.Level, RDD: o.RDD, Replaces: o.Replaces, Pinned: o.Pinned, Incoming: true}
	create := func() (*store.Writer, error) { return s.store.Create(spec) }
	if base, err := s.store.Open(o.Base, o.RDD); err == nil {
		defer base.Close()
		create = func() (*store.Writer, error) { return s.store.Extend(base, o.Base, spec) }
	}
	draft, err := services.Copies.Create(create)
	return incomingReplica{copies: services.Copies, draft: draft, failure: err}
}

// receivePiece fails only if the conversation cannot go on.
func (s *Server) receivePiece(conn *wire.Conn, p piece, replica *incomingReplica) error {
	if err := p.validate(); err != nil {
		return errors.Join(conn.SendError(err), err) // nobody knows where its bytes end
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	data := buffer[:p.Length]
	if err := conn.ReadFull(data); err != nil {
		return err
	}
	s.cfg.Counters.AddReceived(p.Length)
	replica.write(data, p.Offset)
	return nil
}

func (r *incomingReplica) write(data []byte, offset int64) {
	if r.failure == nil {
		r.failure = r.copies.WithRoom(func() error { return r.draft.WriteAt(data, offset) })
	}
}

// seal seals the replica, or else returns the chunks that differ from the version's.
func (r *incomingReplica) seal(s Seal) (differing []int, _ error) {
	if r.failure != nil {
		return nil, r.failure
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	want := s.Version
	if size, _, _ := r.draft.Stat(); size != want.Size {
		if err := r.draft.Truncate(want.Size); err != nil {
			return nil, err
		}
	}
	_, sums, err := r.draft.Sum()
	if err != nil {
		return nil, err
	}
	for chunk := range sums.Len() {
		if sums.At(chunk) != want.Sums.At(chunk) {
			differing = append(differing, chunk)
		}
	}
	if len(differing) > 0 {
		return differing, nil
	}
	return nil, r.copies.Seal(r.draft, want.ID, s.Durable)
}
