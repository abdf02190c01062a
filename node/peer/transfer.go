package peer

import (
	"fmt"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/store"
)

const (
	// SmallCopy is the largest copy that takes less time to send than to wake another thread.
	SmallCopy = 64 << 10

	// A draft that is being written is polled for new chunks, less often while it does not grow.
	firstFollowPoll = 2 * time.Millisecond
	lastFollowPoll  = 250 * time.Millisecond
	// maxSealRounds allows for resending once for what changed, and once for damage on the way.
	maxSealRounds = 3
)

// Transfer sends one replica to one peer. Its owner ends it with either Collect or Cancel.
//
// It starts in the background only after a short delay, so that the transfer of a small
// put runs on the goroutine that collects it.
type Transfer struct {
	cfg           *Config
	peer          block.Node
	draft         *store.Writer
	missingPrefix int64
	offer         Offer
	following     bool

	running sync.Once
	delay   *time.Timer // starts the run, if nobody has
	writing sync.Once   // closes written
	written chan struct{}
	seal    chan Seal // closed instead, to cancel

	// These belong to the run, and can be read once it has ended.
	conn   *wire.Conn
	sentTo int64
	held   block.Copy
	err    error
}

// StartTransfer starts to send a draft to a peer. The draft lacks its first missingPrefix
// bytes, which the peer must have in the offer's base. With following, the draft is still
// being written, and each new chunk is sent as it appears, until Written.
func (c *Client) StartTransfer(to block.Node, draft *store.Writer, missingPrefix int64, offer Offer, following bool) *Transfer {
	offer.Peer = to.ID
	t := &Transfer{
		cfg: &c.cfg, peer: to, draft: draft, missingPrefix: missingPrefix, offer: offer, following: following,
		written: make(chan struct{}), seal: make(chan Seal, 1), sentTo: offer.Base.Size,
	}
	if !following {
		t.Written()
	}
	t.delay = time.AfterFunc(firstFollowPoll, t.run)
	return t
}

// Written says that the draft has all its bytes, so that the rest can be sent.
func (t *Transfer) Written() { t.writing.Do(func() { close(t.written) }) }

// Hurry starts the transfer in the background now, unless it has started.
func (t *Transfer) Hurry() {
	if t.delay.Stop() {
		go t.run()
	}
}

// Cancel ends a transfer that has not been collected. The peer discards what it has.
func (t *Transfer) Cancel() {
	t.delay.Stop()
	close(t.seal)
	t.Written()
}

// CancelAll cancels each of some transfers.
func CancelAll(transfers []*Transfer) {
	for _, t := range transfers {
		t.Cancel()
	}
}

// Collect has the peers seal their replicas, and waits for them. Each transfer must be
// Written. One that followed its writer is never among the failures: it may have failed
// only because the draft changed under it, so its peer is worth another try.
func Collect(transfers []*Transfer, s Seal) (holders map[block.NodeID]block.Copy, failures map[block.NodeID]error) {
	for i, t := range transfers {
		t.seal <- s
		if i > 0 { // the first runs on this goroutine, unless it has started
			t.Hurry()
		}
	}
	holders, failures = map[block.NodeID]block.Copy{}, map[block.NodeID]error{}
	for _, t := range transfers {
		t.delay.Stop()
		t.run()
		if t.err == nil {
			holders[t.peer.ID] = t.held
		} else if !t.following {
			failures[t.peer.ID] = fmt.Errorf("node %s did not take a replica: %w", t.peer.Name, t.err)
		}
	}
	return holders, failures
}

// run does the whole transfer, or waits for the goroutine that is doing it.
func (t *Transfer) run() {
	t.running.Do(func() {
		if t.err = t.follow(); t.err == nil {
			t.err = t.finish()
		}
		if t.conn != nil {
			t.conn.Close()
		}
	})
}

// follow sends whole chunks as the draft gains them, until it is written.
func (t *Transfer) follow() error {
	for poll := firstFollowPoll; ; poll = min(2*poll, lastFollowPoll) {
		select {
		case <-t.written:
			return nil
		default:
		}
		before := t.sentTo
		if err := t.sendNew(block.ChunkSize); err != nil {
			return err
		}
		if t.sentTo > before {
			poll = firstFollowPoll
		}
		select {
		case <-t.written:
		case <-time.After(poll):
		}
	}
}

// finish sends the rest, and then whatever the peer finds to differ from the seal.
func (t *Transfer) finish() error {
	if err := t.sendNew(1); err != nil {
		return err
	}
	s, ok := <-t.seal
	if !ok {
		return block.ErrInterrupted
	}
	for range maxSealRounds {
		reply, err := t.requestSeal(s)
		if err != nil {
			return err
		}
		if len(reply.Differing) == 0 {
			t.held = reply.Held
			t.conn.Release()
			return nil
		}
		if reply.Differing[0] < block.Chunks(t.missingPrefix) {
			return block.ErrNotFound.Errorf("the peer lacks the base")
		}
		for _, chunk := range reply.Differing {
			offset, length := block.ChunkSpan(s.Version.Size, chunk)
			if err := t.send(offset, int64(length)); err != nil {
				return err
			}
		}
	}
	return block.ErrCorrupt.Errorf("the replica keeps arriving damaged")
}

// sendNew sends what the draft has gained, up to a multiple of a size. It skips chunks that are holes.
func (t *Transfer) sendNew(multiple int64) error {
	size, _, err := t.draft.Stat()
	for end := size - size%multiple; err == nil && t.sentTo < end; {
		next := min(t.sentTo-t.sentTo%block.ChunkSize+block.ChunkSize, end)
		if next-t.sentTo < block.ChunkSize || t.draft.NextData(t.sentTo, size) < next {
			err = t.send(t.sentTo, next-t.sentTo)
		}
		t.sentTo = next
	}
	return err
}

func (t *Transfer) send(offset, length int64) error {
	if err := t.connect(); err != nil {
		return err
	}
	if err := wire.Send(t.conn, piece{Offset: offset, Length: length}); err != nil {
		return err
	}
	t.cfg.Counters.AddSent(length)
	return t.conn.SendFile(t.draft.File(), offset, length)
}

func (t *Transfer) requestSeal(s Seal) (sealReply, error) {
	if err := t.connect(); err != nil {
		return sealReply{}, err
	}
	if s.Durable {
		t.conn.SetTimeout(timeoutFor(t.offer.Base.Size + s.Version.Size))
	}
	if err := wire.Send(t.conn, piece{Seal: &s}); err != nil {
		return sealReply{}, err
	}
	return wire.Receive[sealReply](t.conn)
}

// connect sends the offer, unless it has been sent.
func (t *Transfer) connect() (err error) {
	if t.conn != nil {
		return nil
	}
	if t.conn, err = t.cfg.Endpoint.Open(t.peer.Addr, replicateStream, stepTimeout); err != nil {
		return err
	}
	t.conn.SetTimeout(timeoutFor(t.offer.Base.Size)) // the peer may have to check or copy the base
	return wire.Send(t.conn, t.offer)
}
