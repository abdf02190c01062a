package journal

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	// batchDelay is how long appends are held for a follower that a majority does not need. If a
	// needed one is slow, it is what a transaction loses before the other takes its place.
	batchDelay = 5 * time.Millisecond
	// maxQuickBytes is how much may be unanswered after a proposer has sent its own append. A
	// socket takes that much without blocking.
	maxQuickBytes = 12 << 10
	// maxQuickWait is how long a proposer waits for a reply before it leaves that to the stream.
	// Package socket needs over 20 ms to wait outside the runtime's poller.
	maxQuickWait = 25 * time.Millisecond
)

// stream carries appends to one follower, on a connection of its own. It sends each without
// waiting for the replies to earlier ones, which come back in order. Snapshots keep their
// place among the appends, but go as calls.
type stream struct {
	to       ID
	sender   *sender
	requests *queue[raftpb.Message]
	replies  *queue[sentAppend]
	delay    *time.Timer // wakes requests

	link     *streamLink // nil until the first append; it belongs to whoever processes requests
	watchers sync.WaitGroup
}

// streamLink is one connection of a stream.
type streamLink struct {
	*frameConn
	open       context.Context
	close      context.CancelFunc
	unanswered atomic.Int64 // the size of the appends that await replies
	last       appendStart  // of the last append that had entries
}

// appendStart identifies an append by its term and the index that its entries follow.
type appendStart struct{ term, index uint64 }

// sentAppend is an append that awaits its reply.
type sentAppend struct {
	link    *streamLink
	request raftpb.Message // without its entries
	size    int64
	at      bootclock.Time
}

func newStream(to ID, via *sender) *stream {
	s := &stream{to: to, sender: via}
	s.requests, s.replies = newQueue(s.sendAll), newQueue(s.receiveAll)
	s.requests.isQuick, s.replies.isQuick = s.fitsSocket, replyHasCome
	s.delay = time.AfterFunc(batchDelay, s.requests.wake)
	return s
}

// send never blocks.
func (s *stream) send(m raftpb.Message, urgent bool) {
	if urgent {
		s.requests.push(m)
	} else if s.requests.hold(m) {
		s.delay.Reset(batchDelay)
	}
}

func appendSize(m *raftpb.Message) int64 { return entryOverhead + sizeOf(m.Entries...) }

// fitsSocket reports whether some requests can be sent with no wait.
func (s *stream) fitsSocket(requests []raftpb.Message) bool {
	if s.link == nil || s.link.open.Err() != nil {
		return false
	}
	size := s.link.unanswered.Load()
	for i := range requests {
		if size += appendSize(&requests[i]); requests[i].Type != raftpb.MsgApp {
			return false
		}
	}
	return size <= maxQuickBytes
}

func (s *stream) sendAll(requests []raftpb.Message) {
	for len(requests) > 0 {
		var err error
		m, merged := mergeAppends(requests)
		if m.Type == raftpb.MsgSnap {
			err = s.sender.sendSnapshot(s.to, &m)
		} else {
			err = s.sendAppend(&m)
		}
		if err != nil {
			s.sender.consensus.undelivered(requests...)
			return
		}
		requests = requests[merged:]
	}
}

// mergeAppends returns the first request, extended by the appends that continue it, and how many
// requests that makes.
func mergeAppends(requests []raftpb.Message) (m raftpb.Message, n int) {
	m, m.Entries = requests[0], slices.Clip(requests[0].Entries) // they are Raft's
	size := appendSize(&m)
	for n = 1; n < len(requests) && m.Type == raftpb.MsgApp; n++ {
		next := &requests[n]
		size += appendSize(next)
		if next.Type != raftpb.MsgApp || next.Term != m.Term || next.Index != m.Index+uint64(len(m.Entries)) || size > maxBatch {
			break
		}
		m.Entries, m.Commit = append(m.Entries, next.Entries...), next.Commit
	}
	return m, n
}

// sendAppend skips the repeat of an append that is still under way. Until Raft knows where a
// follower's log ends, it repeats its append with every heartbeat. On a slow link the repeats
// would hold up the rest of the log for minutes.
func (s *stream) sendAppend(m *raftpb.Message) error {
	if err := s.connect(); err != nil {
		return err
	}
	if start := (appendStart{m.Term, m.Index}); len(m.Entries) > 0 {
		if start == s.link.last && s.link.unanswered.Load() > 0 {
			return nil
		}
		s.link.last = start
	}
	sent := sentAppend{s.link, *m, appendSize(m), bootclock.Now()}
	sent.request.Entries = nil
	s.link.unanswered.Add(sent.size)
	if err := s.link.send(m); err != nil {
		s.link.close()
		return err
	}
	s.replies.push(sent)
	return nil
}

// connect makes sure that the stream has a link, and may use it.
func (s *stream) connect() error {
	health := s.sender.health
	if err := health.silenced(); err != nil || s.link != nil && s.link.open.Err() == nil {
		return err
	}
	addr, err := s.sender.address(s.to)
	if err != nil {
		return err
	}
	conn, err := s.sender.endpoint.DialContext(health.running, addr, appendsName(s.to), callTimeout)
	if err != nil {
		return err
	}
	link := &streamLink{frameConn: newFrameConn(conn)}
	link.open, link.close = context.WithCancel(health.running)
	s.link = link
	s.watchers.Go(func() { link.watch(conn) })
	return nil
}

// watch closes the connection when the link closes, or once it has waited for a reply while the
// other end acknowledged no bytes.
func (l *streamLink) watch(conn wire.RawConn) {
	defer conn.Close()
	defer l.close()
	var delivered uint64
	for waiting := false; task.Sleep(l.open, callTimeout); {
		before, wasWaiting := delivered, waiting
		if delivered, waiting = conn.Delivered(), l.unanswered.Load() > 0; wasWaiting && waiting && delivered == before {
			return
		}
	}
}

// replyHasCome waits a little for the reply to a lone append.
func replyHasCome(sent []sentAppend) bool { return len(sent) == 1 && sent[0].link.await(maxQuickWait) }

func (s *stream) receiveAll(sent []sentAppend) {
	for i := range sent {
		a := &sent[i]
		reply, err := a.link.receive(s.sender.consensus.self, raftpb.MsgAppResp)
		a.link.unanswered.Add(-a.size)
		if err != nil {
			a.link.close()
			s.sender.consensus.undelivered(a.request)
			continue
		}
		s.sender.takeReply(s.to, a, reply)
	}
}

// close waits for the stream's work, which ends once the journal has stopped.
func (s *stream) close() {
	s.delay.Stop()
	s.requests.close()
	s.replies.close()
	s.watchers.Wait()
}
