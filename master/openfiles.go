package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// A node publishes an ordinary file while it is still open: by itself where that is cheap,
// and otherwise when the leader tells it that another node wants the file.

// behindClaim returns the claim of another node than the reader's that has bytes of a
// file to publish on demand, or nil.
func behindClaim(open *claims.Table, e *catalog.Entry, reader sessions.Caller) *claims.Claim {
	for _, c := range open.OnFile(e.Ino) {
		if (c.Behind || c.Node == e.SyncedDraft) && c.Node != reader.Node.ID {
			return c
		}
	}
	return nil
}

// mayBeStale reports whether a file's writer must be asked before a reader is told of the
// file. The reader may not cache such a file.
func mayBeStale(open *claims.Table, e *catalog.Entry, reader sessions.Caller) bool {
	return mayBeClosed(open, e) || behindClaim(open, e, reader) != nil
}

// awaitLatest is awaitCloses, but first gives a writer that is behind a moment to catch up.
func (d *draftChecker) awaitLatest(caller sessions.Caller, e *catalog.Entry) error {
	var writer *sessions.Session
	d.mu.Lock()
	if c := behindClaim(d.claims, e, caller); c != nil {
		writer = d.sessions.Get(c.Node)
	}
	d.mu.Unlock()
	if writer != nil { // a stat does not fail for a writer that is slow or away
		_, _ = callNode(d.endpoint, writer, proto.CatchUpCall, proto.LeaseDuration, e.Ino)
	}
	return d.awaitCloses(caller, e.Ino)
}

// askToYieldLocked does not wait. If the call is lost, the next wait for the turn repeats it.
func (d *draftChecker) askToYieldLocked(c *claims.Claim) {
	writer, file := d.sessions.Get(c.Node), c.File
	d.spawn(func() { _, _ = callNode(d.endpoint, writer, proto.YieldCall, proto.LeaseDuration, file) })
}

// isOpen answers proto.IsOpenCall. A file that was open on a node which is away counts as
// open, since that node may have more of it.
func (d *draftChecker) isOpen(caller sessions.Caller, file block.Ino) (bool, error) {
	if err := d.awaitStage(caller, d.tookOver); err != nil {
		return false, err
	}
	d.mu.Lock()
	e, hasAppender := d.catalog.Get(catalog.Self(file)), d.claims.HasAppender(file)
	d.mu.Unlock()
	switch {
	case e == nil:
		return false, block.ErrNotFound
	case hasAppender || e.OpenOn == "" || !d.catalog.Knows(e.OpenOn):
		return hasAppender, nil
	}
	writer := d.sessionOf(e.OpenOn)
	if writer == nil {
		return true, nil
	}
	hasDraft, err := callNode(d.endpoint, writer, proto.HasDraftCall, proto.LeaseDuration, file)
	return hasDraft || err != nil, nil
}
