package master

import (
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

const (
	// askAfter is how long a caller waits for a pending version before its node is asked.
	// After a last close the version is nearly always published by then.
	askAfter = time.Millisecond
	// askAgainAfter keeps a caller from spinning while the node refuses connections.
	askAgainAfter = 50 * time.Millisecond
)

// draftChecker asks nodes about their drafts. A file can have newer bytes than its
// version, in a draft whose state only its node knows. So before the leader answers for
// such a file, it asks that node one of two questions: whether a close was the draft's
// last, or whether a draft that was synced is still there. openfiles.go has the rest of
// what it asks about an ordinary file that is open.
type draftChecker struct {
	*term
	sessions *sessions.Table
	claims   *claims.Table
	waiters  fileWaiters
}

// openDraft is a claim and its node's session, as of one critical section.
type openDraft struct {
	claim   *claims.Claim
	session *sessions.Session
	flush   uint64 // claim.Flush then
}

// mayBeClosed reports whether a file can get new bytes before the leader hears of the
// close that brings them. No node may cache such a file.
func mayBeClosed(open *claims.Table, e *catalog.Entry) bool {
	return e.Pending != nil || open.HasFlush(e.Ino)
}

// pendingVersion returns the id of a file's pending version, or 0.
func pendingVersion(names *catalog.Catalog, file block.Ino) block.VersionID {
	if e := names.Get(catalog.Self(file)); e != nil && e.Pending != nil {
		return e.Pending.Version.ID
	}
	return 0
}

// awaitCloses returns once every last close of a file that has returned so far is
// published. A version may still be pending then, for a draft that is still open.
func (d *draftChecker) awaitCloses(caller sessions.Caller, file block.Ino) error {
	flushed := d.flushed(caller, file)
	if err := d.awaitDrafts(caller, file, flushed); err != nil {
		return err
	}
	// A version may have been withdrawn meanwhile, on a decision that its node took before
	// this call began. Its draft may have ended since that decision.
	withdrawn := slices.DeleteFunc(d.flushed(caller, file), func(draft openDraft) bool { return slices.Contains(flushed, draft) })
	if len(withdrawn) == 0 {
		return nil
	}
	return d.awaitDrafts(caller, file, withdrawn)
}

// awaitDrafts asks about the closes of some of a file's drafts, and then waits for the
// file's pending version.
func (d *draftChecker) awaitDrafts(caller sessions.Caller, file block.Ino, drafts []openDraft) error {
	query := proto.CloseQuery{File: file}
	for _, draft := range drafts {
		if _, err := d.askClosed(caller, draft, query); err != nil {
			return err
		}
	}
	return d.awaitPending(caller, query)
}

// flushed lists a file's drafts that have had a close which may be their last, although
// their version is not pending: see proto.Claim.Flush.
func (d *draftChecker) flushed(caller sessions.Caller, file block.Ino) (drafts []openDraft) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.claims.OnFile(file) {
		// A node checks its own ordinary drafts for itself, and may be holding one's lock.
		if own := c.Node == caller.Node.ID && c.Try; c.Flush != 0 && !own {
			drafts = append(drafts, openDraft{c, d.sessions.Get(c.Node), c.Flush})
		}
	}
	return drafts
}

// awaitPending returns once the version that is pending on a file now has been published
// or withdrawn, or its node has said that the draft is still open.
func (d *draftChecker) awaitPending(caller sessions.Caller, query proto.CloseQuery) error {
	file := query.File
	id := pendingVersion(d.catalog, file)
	if id == 0 {
		return nil
	}
	stillPending := func() <-chan struct{} {
		if pendingVersion(d.catalog, file) == id {
			return d.waiters.next(file)
		}
		return nil
	}
	if err := d.await(caller, askAfter, stillPending); !errors.Is(err, block.ErrBusy) {
		return err
	}
	if draft, found := d.writerOf(file, id); found {
		if state, err := d.askClosed(caller, draft, query); err != nil || state == proto.StillOpen {
			return err
		}
	}
	return d.await(caller, proto.PollWait, stillPending)
}

func (d *draftChecker) writerOf(file block.Ino, id block.VersionID) (openDraft, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.claims.WriterOf(file, id)
	if c == nil {
		return openDraft{}, false
	}
	return openDraft{c, d.sessions.Get(c.Node), c.Flush}, true
}

// askClosed asks a node about the latest close of its draft. If that close is no longer
// in question, later lookups need not ask.
func (d *draftChecker) askClosed(caller sessions.Caller, draft openDraft, query proto.CloseQuery) (proto.CloseState, error) {
	state, err := askWriter(d.endpoint, caller, draft.session, proto.CloseStateCall, query)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil && state == proto.Resolved && draft.claim.Flush == draft.flush {
		draft.claim.Flush = 0
	}
	return state, err
}

// checkSynced has a node publish the bytes of a file that it has synced, and fails if they are
// out of reach. Serving the older version would undo an fsync.
func (d *draftChecker) checkSynced(caller sessions.Caller, file block.Ino) error {
	e := d.catalog.Get(catalog.Self(file))
	// A node that has been forgotten is not expected to bring its draft back.
	if e == nil || e.SyncedDraft == "" || !d.catalog.Knows(e.SyncedDraft) {
		return nil
	}
	node := e.SyncedDraft
	if d.sessionOf(node) == nil {
		if err := d.awaitStage(caller, d.tookOver); err != nil {
			return err
		}
	}
	state, writer := proto.DraftUnpublished, d.sessionOf(node)
	if writer != nil {
		call := proto.PublishSyncedCall
		if node == caller.Node.ID { // its programs share the draft, and the caller may hold that draft's lock
			call = proto.SyncStateCall
		}
		var err error
		if state, err = askWriter(d.endpoint, caller, writer, call, file); err != nil {
			return err
		}
	}
	if e = d.catalog.Get(catalog.Self(file)); e == nil || e.SyncedDraft != node || state != proto.DraftUnpublished {
		return nil
	}
	name := d.catalog.Nodes()[node]
	if writer != nil {
		return block.ErrIO.Errorf("node %s has newer, synced bytes of the file, and has not been able to publish them yet: see its log", name)
	}
	return block.ErrIO.Errorf("node %s has newer, synced bytes of the file, and is away: start it, or give those bytes up with blockfs forget", name)
}

func (d *draftChecker) sessionOf(node block.NodeID) *sessions.Session {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sessions.Get(node)
}

// askWriter calls a draft's node on a caller's behalf. If that node does not answer, it
// fails with block.ErrBusy, so that the caller asks again until the node answers or
// counts as dead.
func askWriter[Req, Rep any](e *wire.Endpoint, caller sessions.Caller, writer *sessions.Session, call wire.Method[Req, Rep], req Req) (Rep, error) {
	reply, err := callNode(e, writer, call, proto.LeaseDuration, req)
	if err != nil {
		task.Sleep(writer.Context(), askAgainAfter)
		err = block.ErrBusy.Errorf("node %s, which is writing the file, does not answer: %v", writer.Node.Name, err)
	}
	if ended := caller.Check(); ended != nil {
		return reply, ended
	}
	return reply, err
}
