package master

import (
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// A file can have newer bytes than its version, in a draft that only its node
// knows the state of. So before the master answers for such a file, it asks that
// node one of two questions: whether a close was the draft's last, and whether
// a draft that was synced is still there.

// askAfter is how long a caller waits for a pending version before its node is
// asked. After a last close the version is nearly always published by then.
const askAfter = time.Millisecond

// retryDelay is the pause before a caller asks again about a node that did not answer.
const retryDelay = 50 * time.Millisecond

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
		if state, err := m.askClosed(caller, m.claims[file][i], withdraw); err != nil || state == proto.StillOpen {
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

func (m *Master) askClosed(caller *session, c *claim, withdraw bool) (proto.CloseState, error) {
	flush := c.Flush
	state, err := askNode(m, caller, c.session, proto.CloseStateCall, proto.CloseQuery{File: c.File, Withdraw: withdraw})
	if err == nil && state == proto.Resolved && c.Flush == flush {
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
		if reply, err = callNode(asked.life, m.endpoint, asked.node.Addr, call, proto.LeaseTerm, req); err != nil {
			worker.Sleep(asked.life, retryDelay)
			err = block.ErrBusy.Errorf("node %s, which is writing the file, does not answer: %v", asked.node.Name, err)
		}
	})
	if caller.epoch != before {
		err = block.ErrUnregistered
	}
	return reply, err
}

func (m *Master) checkSynced(caller *session, file block.Ino) (proto.NamesReply, error) {
	key := catalog.Self(file)
	// A node that has been forgotten is not expected to bring its draft back.
	if e := m.catalog.Get(key); e != nil && e.SyncedDraft != "" && m.catalog.Knows(e.SyncedDraft) {
		if err := m.checkDraftOn(caller, e.SyncedDraft, file); err != nil {
			return proto.NamesReply{}, err
		}
	}
	return m.lookup(caller, proto.LookupRequest{Key: key})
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
	state, holder := proto.DraftUnpublished, m.sessions[node]
	if holder != nil {
		var err error
		if state, err = askNode(m, caller, holder, proto.SyncStateCall, file); err != nil {
			return err
		}
	}
	if e := m.catalog.Get(catalog.Self(file)); e == nil || e.SyncedDraft != node || state != proto.DraftUnpublished {
		return nil
	}
	name := m.catalog.Nodes()[node]
	if holder != nil {
		return block.ErrIO.Errorf("node %s has newer, synced bytes of the file, and has not been able to publish them yet: see its log", name)
	}
	return block.ErrIO.Errorf("node %s has newer, synced bytes of the file, and is away: start it, or give those bytes up with blockfs forget", name)
}
