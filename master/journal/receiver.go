package journal

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// arrivalTimeout bounds the arrival of one frame. It is long, since a large record on a slow
// link takes long, and a caller that gives up closes the connection.
const arrivalTimeout = 10 * time.Minute

var errAlone = errors.New("this master is the only one")

// receiver answers the calls of other masters. It never waits for a hung disk for long, since
// the node's endpoint cannot close until its handlers have returned.
type receiver struct {
	health    *health
	dir       wal.Dir
	consensus *consensus
	syncer    *syncer
}

func (r *receiver) answer(conn *wire.Conn) error {
	if err := r.health.silenced(); err != nil {
		return err
	}
	// A leader that calls a lone master has taken an old copy of a member for that member.
	// Their logs may differ where Raft believes them equal.
	if r.consensus.view().members.isOnly(r.consensus.self) {
		return errAlone
	}
	conn.SetTimeout(arrivalTimeout)
	req, err := wire.Receive[request](conn)
	if err != nil {
		return err
	}
	requests, err := fromWire(req.Messages, r.consensus.self, requestTypes)
	if err != nil {
		return err
	}
	var x exchange
	if slices.ContainsFunc(requests, func(m raftpb.Message) bool { return m.Type == raftpb.MsgSnap }) {
		if err := r.takeSnapshot(conn, requests, req.Members, &x); err != nil {
			return err
		}
	}
	r.consensus.receive(requests, req.Last, &x)
	if x.snapshot != nil { // Raft has no use for it
		go x.snapshot.Discard()
	}
	if err := r.awaitDisk(x.written); err != nil {
		return err
	}
	if req.Sync {
		synced := make(chan struct{})
		r.syncer.queue.push(synced)
		if err := r.awaitDisk(synced); err != nil {
			return err
		}
	}
	return wire.Send(conn, answer{toWire(x.replies), x.guard, r.consensus.syncedInTerm()})
}

// awaitDisk waits for a write or a sync, unless the disk hangs. It allows time for loading a large
// snapshot: a leader that gets no answer sends a newer one, which would take as long again.
func (r *receiver) awaitDisk(done <-chan struct{}) error {
	if done == nil {
		return r.health.stopped()
	}
	for range snapshotTimeout / waitPoll {
		select {
		case <-done:
			return r.health.stopped()
		case <-r.health.running.Done():
		case <-time.After(waitPoll):
		}
		if err := r.health.silenced(); err != nil {
			return err
		}
	}
	return errDiskHung // the leader asks again
}

// takeSnapshot stores the snapshot that follows a request, and completes the request's message.
func (r *receiver) takeSnapshot(conn *wire.Conn, requests []raftpb.Message, group members, x *exchange) (err error) {
	m := &requests[0]
	if len(requests) > 1 || m.Index == 0 {
		return block.ErrInvalid.Errorf("unexpected snapshot from another master")
	}
	described := image{Position: wal.Position{Index: m.Index, Term: m.LogTerm}, members: group}.describe()
	m.Snapshot = &raftpb.Snapshot{Metadata: raftpb.SnapshotMetadata{Index: m.Index, Term: m.LogTerm, ConfState: group.confState()}}
	x.snapshotMembers = group
	x.snapshot, err = r.stage(conn, described)
	return err
}

// stage reads a snapshot's chunks, while another goroutine writes them to a file. It gives up
// if the disk takes nothing for snapshotTimeout.
func (r *receiver) stage(conn *wire.Conn, described wal.Snapshot) (*wal.Staged, error) {
	ctx, cancel := context.WithCancelCause(r.health.running)
	defer cancel(nil)
	chunks, staged := make(chan []byte), make(chan *wal.Staged)
	go func() {
		file, err := wal.Stage(r.dir, described, func(w io.Writer) error { return writeChunks(ctx, w, chunks) })
		if err != nil {
			cancel(err)
			return
		}
		select {
		case staged <- file:
		case <-ctx.Done():
			file.Discard()
		}
	}()
	for complete := false; ; {
		var next chan<- []byte // nil once the last chunk has been passed on
		var chunk []byte
		if !complete {
			var err error
			if chunk, err = wire.Receive[[]byte](conn); err != nil {
				return nil, err
			}
			next, complete = chunks, len(chunk) == 0
		}
		select {
		case next <- chunk:
		case file := <-staged:
			return file, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(snapshotTimeout):
			return nil, errDiskHung
		}
	}
}

// writeChunks writes chunks until an empty one comes.
func writeChunks(ctx context.Context, to io.Writer, chunks <-chan []byte) error {
	for {
		select {
		case chunk := <-chunks:
			if len(chunk) == 0 {
				return nil
			}
			if _, err := to.Write(chunk); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
