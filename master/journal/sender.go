package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	// callTimeout is how long a call to another master may go on while none of its bytes arrive.
	callTimeout = 2 * time.Second
	// snapshotTimeout is the same for a snapshot, which the follower syncs before it answers.
	snapshotTimeout = 30 * time.Second
	// redialDelay is the pause before the next heartbeat to a follower that has not answered.
	redialDelay = 100 * time.Millisecond
	// snapshotResendDelay keeps a leader from encoding its catalog over and over for a follower
	// that cannot store it.
	snapshotResendDelay = time.Second
)

// sender carries Raft's requests to the other masters, and feeds it their replies.
//
// Each follower has a stream for appends and snapshots. Heartbeats and requests to sync are calls,
// each kind one at a time, so that neither a slow link nor a slow disk makes a live member look
// dead, and no append waits for a sync.
type sender struct {
	endpoint  *wire.Endpoint
	locate    func(block.NodeID) (addr string, found bool)
	health    *health
	consensus *consensus
	machine   *stateMachine
	writer    *writer
	applier   *applier

	mu        sync.Mutex
	outboxes  map[ID]outbox
	elections sync.WaitGroup // calls that belong to no queue
	closed    bool
}

type outbox struct {
	appends    *stream
	heartbeats *queue[raftpb.Message]
	syncs      *queue[struct{}]
}

func newSender(cfg Config, h *health, c *consensus, m *stateMachine, w *writer, a *applier) *sender {
	return &sender{endpoint: cfg.Endpoint, locate: cfg.Locate, health: h, consensus: c, machine: m, writer: w, applier: a, outboxes: map[ID]outbox{}}
}

// send never blocks.
func (s *sender) send(to ID, m raftpb.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
	case m.Type == raftpb.MsgApp || m.Type == raftpb.MsgSnap:
		now := s.consensus.view()
		s.outbox(to).appends.send(m, now.quickest.needs(to, now.members.voters()))
	case m.Type == raftpb.MsgHeartbeat:
		s.outbox(to).heartbeats.push(m)
	default:
		s.sendForElection(to, m)
	}
}

// quickestStream returns the stream to a follower that a majority needs, or nil.
func (s *sender) quickestStream() *stream {
	followers := s.consensus.view().quickest
	if len(followers) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outboxes[followers[0]].appends
}

// takeReply feeds Raft the reply to an append. The same goroutine then writes and applies the
// entries, if that is still to do.
func (s *sender) takeReply(from ID, sent *sentAppend, reply raftpb.Message) {
	s.applier.queue.processAfter(func() { s.consensus.delivered(from, sent.at, &sent.request, []raftpb.Message{reply}, guard{}) })
	s.writer.queue.flush()
}

// askToSync has a follower sync its log now. It never blocks.
func (s *sender) askToSync(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.outbox(id).syncs.push(struct{}{})
	}
}

// sendForElection makes a call of its own, since an election cannot wait behind another call.
func (s *sender) sendForElection(to ID, m raftpb.Message) {
	s.elections.Go(func() { _ = s.deliver(to, &m) }) // Raft times out, and tries again
}

func (s *sender) outbox(to ID) outbox {
	box, found := s.outboxes[to]
	if !found {
		box.appends = newStream(to, s)
		box.heartbeats = newQueue(func(waiting []raftpb.Message) { s.sendHeartbeat(to, waiting) })
		box.syncs = newQueue(func([]struct{}) { s.sendSync(to) })
		s.outboxes[to] = box
	}
	return box
}

// sendHeartbeat sends only the latest.
func (s *sender) sendHeartbeat(to ID, waiting []raftpb.Message) {
	if s.deliver(to, &waiting[len(waiting)-1]) != nil {
		task.Sleep(s.health.running, redialDelay)
	}
}

// sendSync ignores a failure, since the leader asks again for as long as it waits.
func (s *sender) sendSync(to ID) {
	_ = s.call(to, &raftpb.Message{}, callTimeout, func(conn *wire.Conn) error { return wire.Send(conn, request{Sync: true}) })
}

// deliver makes a call with one message.
func (s *sender) deliver(to ID, m *raftpb.Message) error {
	return s.call(to, m, callTimeout, func(conn *wire.Conn) error {
		return wire.Send(conn, request{Message: encodeMessage(m), Last: s.consensus.leadersLast()})
	})
}

// sendSnapshot sends the catalog as it is now, in place of the snapshot that a message asks for.
func (s *sender) sendSnapshot(to ID, m *raftpb.Message) error {
	state, err := s.durableImage(m.Term)
	if err == nil {
		err = s.call(to, m, snapshotTimeout, func(conn *wire.Conn) error { return writeSnapshot(conn, m, state) })
	}
	if err != nil {
		task.Sleep(s.health.running, snapshotResendDelay)
	}
	return err
}

// durableImage returns the catalog once it is durable. A majority may be unable to sync it
// without the very follower that needs it. The leader must then go back to what is durable.
func (s *sender) durableImage(term uint64) (image, error) {
	state := s.machine.capture()
	err := s.consensus.awaitDurable(state.Index, durableTimeout)
	if err != nil && s.consensus.leads(term) && s.health.silenced() == nil {
		s.health.fail(errUndone)
	}
	return state, err
}

func (s *sender) address(of ID) (string, error) {
	addr, found := s.locate(of.Node())
	if !found {
		return "", block.ErrUnreachable
	}
	return addr, nil
}

// call has a function send the request for a message, and feeds Raft the answer.
func (s *sender) call(to ID, m *raftpb.Message, patience time.Duration, send func(*wire.Conn) error) error {
	sent := bootclock.Now()
	got, err := s.converse(to, patience, send)
	if err != nil {
		return err
	}
	replies := make([]raftpb.Message, len(got.Replies))
	for i, data := range got.Replies {
		if replies[i], err = decodeMessage(data, s.consensus.self, replyTypes...); err != nil {
			return err
		}
	}
	s.consensus.followerSynced(to, got.Synced)
	s.consensus.delivered(to, sent, m, replies, got.Guard)
	return nil
}

// converse gives up if no bytes arrive for a while.
func (s *sender) converse(to ID, patience time.Duration, send func(*wire.Conn) error) (none answer, _ error) {
	addr, err := s.address(to)
	if err := cmp.Or(s.health.silenced(), err); err != nil {
		return none, err
	}
	conn, err := s.endpoint.OpenContext(s.health.running, addr, callsName(to), callTimeout)
	if err != nil {
		return none, err
	}
	defer conn.Close()
	conn.SetTimeout(0) // a large request on a slow link would miss any fixed one every time
	defer context.AfterFunc(s.health.running, func() { conn.Close() })()
	defer closeIfStalled(conn, patience)()
	if err := send(conn); err != nil {
		return none, err
	}
	got, err := wire.Receive[answer](conn)
	if err != nil {
		return none, err
	}
	conn.Release()
	return got, nil
}

// writeSnapshot encodes the catalog straight onto the connection, and so needs no disk space.
func writeSnapshot(conn *wire.Conn, m *raftpb.Message, state image) error {
	if state.Term > m.Term {
		return errors.New("a later leader has changed the catalog")
	}
	announcement := raftpb.Message{Type: m.Type, From: m.From, Term: m.Term, Index: state.Index, LogTerm: state.Term}
	if err := wire.Send(conn, request{Message: encodeMessage(&announcement), Members: state.members}); err != nil {
		return err
	}
	chunks := chunkWriter{conn}
	if err := state.catalog.Encode(chunks); err != nil {
		return err
	}
	return chunks.Close()
}

// closeIfStalled closes a connection once the other end has acknowledged no bytes for a while,
// unless stop is called first. Most calls end before it so much as starts a goroutine.
func closeIfStalled(conn *wire.Conn, patience time.Duration) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(waitPoll, func() {
		for before := conn.Delivered(); ; {
			select {
			case <-stopped:
				return
			case <-time.After(patience):
			}
			now := conn.Delivered()
			if now == before {
				conn.Close()
				return
			}
			before = now
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

// close waits for the calls under way, which end once the journal has stopped.
func (s *sender) close() {
	for _, box := range s.refuseMore() {
		box.appends.close()
		box.heartbeats.close()
		box.syncs.close()
	}
	s.elections.Wait()
}

func (s *sender) refuseMore() []outbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return slices.Collect(maps.Values(s.outboxes))
}
