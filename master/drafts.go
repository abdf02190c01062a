package master

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// A file can have newer bytes than its version, in a draft that only its node
// knows the state of. So before the master answers for such a file, it asks that
// node one of two questions: whether a close was the draft's last, and whether
// a draft that was synced is still there.

// askAfter is how long a caller waits for a pending version before its node is
// asked. After a last close the version is nearly always published by then.
const askAfter = time.Millisecond

var (
	checkSyncedCall = method[block.Ino, answer]{Name: "master.check-synced"}
	askClosedCall   = wire.Method[CloseQuery, CloseState]{Name: "node.ask-closed"}
	askSyncedCall   = wire.Method[block.Ino, SyncState]{Name: "node.ask-synced"}
)

// CloseQuery asks whether the latest close of a node's draft was its last.
type CloseQuery struct {
	File block.Ino
	// Withdraw has the node take back its pending version if the draft is still
	// open, since another draft's is waiting to take its place.
	Withdraw bool `msgpack:",omitempty"`
}

// CloseState answers a CloseQuery.
type CloseState uint8

// The states.
const (
	// Resolved means that no close is in question: the draft has been published, or
	// another close is sure to follow.
	Resolved CloseState = iota
	// StillOpen means that the draft is open now, but may end without another close.
	StillOpen
)

// SyncState says what has become of a draft that a node has synced.
type SyncState uint8

// The states.
const (
	DraftGone        SyncState = iota // nothing is left of it to publish
	DraftOpen                         // its writer still has it
	DraftUnpublished                  // its writer has gone, and the node is yet to publish it
)

// Drafts is how a node answers the master's questions.
type Drafts interface {
	CloseState(CloseQuery) (CloseState, error)
	SyncState(block.Ino) (SyncState, error)
}

// ServeDrafts has a node answer the master's questions about its drafts.
func ServeDrafts(endpoint *wire.Endpoint, drafts Drafts) {
	askClosedCall.Handle(endpoint, drafts.CloseState)
	askSyncedCall.Handle(endpoint, drafts.SyncState)
}

// awaitCloses returns once every last close of a file that has returned so far is
// published. A version may still be pending then, for a draft that is open.
// With withdraw, that version has been taken back. It gives up m.mu meanwhile.
func (m *Master) awaitCloses(caller *session, file block.Ino, withdraw bool) error {
	for _, c := range slices.Clone(m.claims[file]) {
		// A node sees its own ordinary drafts for itself, and may be holding one's lock.
		if own := c.session == caller && c.Try; c.Flush != 0 && !own && !withdraw {
			if _, err := m.askClosed(caller, c, false); err != nil {
				return err
			}
		}
	}
	id := m.pendingOf(file)
	if id == 0 {
		return nil
	}
	unsettled := func() block.Ino {
		if m.pendingOf(file) == id {
			return file
		}
		return 0
	}
	if err := m.awaitFor(caller, askAfter, unsettled); !errors.Is(err, block.ErrBusy) {
		return err
	}
	if i := slices.IndexFunc(m.claims[file], func(c *claim) bool { return c.Version == id }); i >= 0 {
		if state, err := m.askClosed(caller, m.claims[file][i], withdraw); err != nil || state == StillOpen {
			return err
		}
	}
	return m.await(caller, unsettled)
}

func (m *Master) pendingOf(file block.Ino) block.VersionID {
	if e := m.catalog.Get(catalog.Self(file)); e != nil && e.Pending != nil {
		return e.Pending.Version.ID
	}
	return 0
}

func (m *Master) askClosed(caller *session, c *claim, withdraw bool) (CloseState, error) {
	flush := c.Flush
	state, err := askNode(m, caller, c.session, askClosedCall, CloseQuery{c.File, withdraw})
	if err == nil && state == Resolved && c.Flush == flush {
		c.Flush = 0
	}
	return state, err
}

// mayBeClosed reports whether a file can get new bytes before the master hears
// of the close that brings them. Nobody may cache such a file.
func (m *Master) mayBeClosed(e *catalog.Entry) bool {
	return e.Pending != nil || slices.ContainsFunc(m.claims[e.Ino], func(c *claim) bool { return c.Flush != 0 })
}

// askNode calls a node on a caller's behalf, without m.mu. If that node does not
// answer it fails with block.ErrBusy, so that the caller asks again until the node
// answers or counts as dead.
func askNode[Req, Rep any](m *Master, caller, asked *session, call wire.Method[Req, Rep], req Req) (reply Rep, err error) {
	before := caller.epoch
	m.unlocked(func() {
		if reply, err = callNode(asked.life, m.endpoint, asked.node.Addr, call, leaseTerm, req); err != nil {
			pause(asked.life, retryDelay)
			err = block.ErrBusy.Errorf("node %s, which is writing the file, does not answer: %v", asked.node.Name, err)
		}
	})
	if caller.epoch != before {
		err = block.ErrUnregistered
	}
	return reply, err
}

// CheckSynced returns a file as it is now, unless a node has synced newer bytes of
// it that are out of reach. Serving the file's version would then undo an fsync.
func (c *Client) CheckSynced(ctx context.Context, file block.Ino) (View, error) {
	view, _, err := ask(ctx, c, checkSyncedCall, file, nil)
	return present(view, err)
}

func (m *Master) checkSynced(caller *session, file block.Ino) (answer, error) {
	key := catalog.Self(file)
	// A node that has been forgotten is not expected to bring its draft back.
	if e := m.catalog.Get(key); e != nil && e.SyncedDraft != "" && m.catalog.Knows(e.SyncedDraft) {
		if err := m.checkDraftOn(caller, e.SyncedDraft, file); err != nil {
			return answer{}, err
		}
	}
	return m.lookup(caller, lookup{Key: key})
}

// draftIsAway reports whether a file cannot be read for want of its synced draft's node.
func (m *Master) draftIsAway(e *catalog.Entry) bool {
	return e.SyncedDraft != "" && m.sessions[e.SyncedDraft] == nil && m.catalog.Knows(e.SyncedDraft)
}

func (m *Master) checkDraftOn(caller *session, node block.NodeID, file block.Ino) error {
	if m.sessions[node] == nil {
		if err := m.awaitStage(caller, m.takenOver); err != nil {
			return err
		}
	}
	state, holder := DraftUnpublished, m.sessions[node]
	if holder != nil {
		var err error
		if state, err = askNode(m, caller, holder, askSyncedCall, file); err != nil {
			return err
		}
	}
	if e := m.catalog.Get(catalog.Self(file)); e == nil || e.SyncedDraft != node || state != DraftUnpublished {
		return nil
	}
	name := m.catalog.Nodes()[node]
	if holder != nil {
		return block.ErrIO.Errorf("node %s has newer, synced bytes of the file, and has not been able to publish them yet: see its log", name)
	}
	return block.ErrIO.Errorf("node %s has newer, synced bytes of the file, and is away: start it, or give those bytes up with blockfs forget", name)
}
