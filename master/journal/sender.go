package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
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
// Each follower has two queues, each with one call under way at a time. Appends and snapshots
// share one, and those that wait go together in the next call. Heartbeats have the other, so
// that neither a slow link nor a slow disk makes a live member look dead.
type sender struct {
	endpoint  *wire.Endpoint
	locate    func(block.NodeID) (addr string, found bool)
	health    *health
	consensus *consensus
	machine   *stateMachine

	mu        sync.Mutex
	outboxes  map[ID]outbox
	elections sync.WaitGroup // calls that belong to no queue
	closed    bool
}

type outbox struct {
	appends, heartbeats *queue[raftpb.Message]
	syncs               *queue[struct{}]
}

func newSender(cfg Config, h *health, c *consensus, m *stateMachine) *sender {
	return &sender{endpoint: cfg.Endpoint, locate: cfg.Locate, health: h, consensus: c, machine: m, outboxes: map[ID]outbox{}}
}

// send never blocks.
func (s *sender) send(to ID, m raftpb.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
	case m.Type == raftpb.MsgApp || m.Type == raftpb.MsgSnap:
		s.outbox(to).appends.push(m)
	case m.Type == raftpb.MsgHeartbeat:
		s.outbox(to).heartbeats.push(m)
	default:
		s.sendForElection(to, m)
	}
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
	s.elections.Go(func() { _ = s.deliver(to, []raftpb.Message{m}) }) // Raft times out, and tries again
}

func (s *sender) outbox(to ID) outbox {
	box, found := s.outboxes[to]
	if !found {
		var answered appendStart
		box.appends = newQueue(func(waiting []raftpb.Message) { answered = s.sendAppends(to, waiting, answered) })
		box.heartbeats = newQueue(func(waiting []raftpb.Message) { s.sendHeartbeat(to, waiting) })
		box.syncs = newQueue(func([]struct{}) { s.sendSync(to) })
		s.outboxes[to] = box
	}
	return box
}

// appendStart identifies an append that has entries, by its term and the index that they follow.
type appendStart struct{ term, index uint64 }

// startOf returns the zero value for a message without entries.
func startOf(m *raftpb.Message) appendStart {
	if len(m.Entries) == 0 {
		return appendStart{}
	}
	return appendStart{m.Term, m.Index}
}

// sendAppends takes and returns the start of the last append, if that was answered, and skips
// its repeats. Until Raft knows where a follower's log ends, it repeats its append with every
// heartbeat. On a slow link the repeats would hold up the rest of the log for minutes.
func (s *sender) sendAppends(to ID, waiting []raftpb.Message, answered appendStart) (last appendStart) {
	for len(waiting) > 0 {
		if answered != (appendStart{}) && startOf(&waiting[0]) == answered {
			waiting = waiting[1:]
			continue
		}
		batch := firstBatch(waiting)
		if s.deliver(to, batch) != nil {
			if batch[0].Type == raftpb.MsgSnap {
				s.pause(snapshotResendDelay)
			}
			s.consensus.undelivered(waiting)
			return appendStart{}
		}
		answered, waiting = startOf(&batch[len(batch)-1]), waiting[len(batch):]
		last = answered
	}
	return last
}

// firstBatch returns as many messages as one call should carry. A snapshot goes alone.
func firstBatch(waiting []raftpb.Message) []raftpb.Message {
	var size int64
	for i := range waiting {
		size += entryOverhead + sizeOf(waiting[i].Entries...)
		if size > maxBatch || waiting[i].Type == raftpb.MsgSnap {
			return waiting[:max(i, 1)]
		}
	}
	return waiting
}

// sendHeartbeat sends only the latest.
func (s *sender) sendHeartbeat(to ID, waiting []raftpb.Message) {
	if s.deliver(to, waiting[len(waiting)-1:]) != nil {
		s.pause(redialDelay)
	}
}

func (s *sender) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.health.running.Done():
	}
}

// sendSync ignores a failure, since the leader asks again for as long as it waits.
func (s *sender) sendSync(to ID) {
	_, _ = s.call(to, callTimeout, func(conn *wire.Conn) error { return wire.Send(conn, request{Sync: true}) })
}

// deliver makes one call with some requests, and feeds Raft the replies.
func (s *sender) deliver(to ID, requests []raftpb.Message) error {
	last, patience := &requests[len(requests)-1], callTimeout
	send := func(conn *wire.Conn) error {
		return wire.Send(conn, request{Messages: toWire(requests), Last: s.consensus.leadersLast()})
	}
	if last.Type == raftpb.MsgSnap {
		state, err := s.durableImage(last.Term)
		if err != nil {
			return err
		}
		patience, send = snapshotTimeout, func(conn *wire.Conn) error { return sendSnapshot(conn, last, state) }
	}
	sent := bootclock.Now()
	got, err := s.call(to, patience, send)
	if err != nil {
		return err
	}
	replies, err := fromWire(got.Messages, s.consensus.self, replyTypes)
	if err == nil {
		s.consensus.delivered(to, sent, last, replies, got.Guard)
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

// call has a function send a request, and returns the answer. It gives up if no bytes arrive
// for a while.
func (s *sender) call(to ID, patience time.Duration, send func(*wire.Conn) error) (none answer, _ error) {
	if err := s.health.silenced(); err != nil {
		return none, err
	}
	addr, found := s.locate(to.Node())
	if !found {
		return none, block.ErrUnreachable
	}
	conn, err := s.endpoint.OpenContext(s.health.running, addr, streamName(to), callTimeout)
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
	s.consensus.followerSynced(to, got.Synced)
	return got, nil
}

// sendSnapshot encodes the catalog straight onto the connection, and so needs no disk space.
func sendSnapshot(conn *wire.Conn, m *raftpb.Message, state image) error {
	if state.Term > m.Term {
		return errors.New("a later leader has changed the catalog")
	}
	announcement := message{Type: m.Type, From: m.From, Term: m.Term, Index: state.Index, LogTerm: state.Term}
	if err := wire.Send(conn, request{Messages: []message{announcement}, Members: state.members}); err != nil {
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
