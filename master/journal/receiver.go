package journal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// arrivalTimeout bounds the arrival of one frame. It is long, since a snapshot's chunk on a slow
// link takes long, and a caller that gives up closes the connection.
const arrivalTimeout = 10 * time.Minute

var errAlone = errors.New("this master is the only one")

// receiver answers the other masters. A call never waits for a hung disk for long, since the
// node's endpoint cannot close until its handlers have returned.
type receiver struct {
	health    *health
	dir       wal.Dir
	consensus *consensus
	writer    *writer
	syncer    *syncer
	streams   *task.Group
}

// refusal returns why this master answers no other now, or nil.
func (r *receiver) refusal() error {
	// A leader that calls a lone master has taken an old copy of a member for that member.
	// Their logs may differ where Raft believes them equal.
	if r.consensus.view().members.isOnly(r.consensus.self) {
		return errAlone
	}
	return r.health.silenced()
}

// acceptStream gives a leader's stream a goroutine of the journal's, which may wait for the disk.
func (r *receiver) acceptStream(conn net.Conn) {
	forget := context.AfterFunc(r.health.running, func() { conn.Close() })
	r.streams.Go(func() {
		defer forget()
		defer conn.Close()
		for frames := newFrameConn(conn); ; {
			if r.answerAppend(frames) != nil {
				return // the leader dials again
			}
		}
	})
}

// answerAppend reads an append, writes it to the log and replies, with no other goroutine.
func (r *receiver) answerAppend(conn *frameConn) error {
	m, err := conn.receive(r.consensus.self, raftpb.MsgApp)
	if err := cmp.Or(err, r.refusal()); err != nil {
		return err
	}
	var x exchange
	r.writer.queue.processAfter(func() { r.consensus.receive(m, wal.Position{}, &x) })
	if err := r.awaitDisk(x.written); err != nil {
		return err
	}
	if len(x.replies) == 0 {
		return block.ErrInvalid.Errorf("an append has come from this master itself")
	}
	return conn.send(&x.replies[0])
}

// answer answers a call.
func (r *receiver) answer(conn *wire.Conn) error {
	if err := r.refusal(); err != nil {
		return err
	}
	conn.SetTimeout(arrivalTimeout)
	req, err := wire.Receive[request](conn)
	if err != nil {
		return err
	}
	var x exchange
	if req.Sync {
		err = r.sync()
	} else {
		err = r.take(conn, &req, &x)
	}
	if err != nil {
		return err
	}
	result := answer{Guard: x.guard, Synced: r.consensus.syncedInTerm()}
	for i := range x.replies {
		result.Replies = append(result.Replies, encodeMessage(&x.replies[i]))
	}
	return wire.Send(conn, result)
}

func (r *receiver) sync() error {
	synced := make(chan struct{})
	r.syncer.queue.push(synced)
	return r.awaitDisk(synced)
}

// take feeds Raft a call's message, and waits until its replies may be sent.
func (r *receiver) take(conn *wire.Conn, req *request, x *exchange) error {
	m, err := decodeMessage(req.Message, r.consensus.self, requestTypes...)
	if err == nil && m.Type == raftpb.MsgSnap {
		err = r.takeSnapshot(conn, &m, req.Members, x)
	}
	if err != nil {
		return err
	}
	r.consensus.receive(m, req.Last, x)
	if x.snapshot != nil { // Raft has no use for it
		go x.snapshot.Discard()
	}
	return r.awaitDisk(x.written)
}

// awaitDisk waits for a write or a sync, unless the disk hangs. It allows time for loading a large
// snapshot: a leader that gets no answer sends a newer one, which would take as long again.
func (r *receiver) awaitDisk(done <-chan struct{}) error {
	if done == nil || isClosed(done) {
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
func (r *receiver) takeSnapshot(conn *wire.Conn, m *raftpb.Message, group members, x *exchange) (err error) {
	if m.Index == 0 {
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
