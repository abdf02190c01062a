package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/sessions"
)

// noCaller stands for the caller of a change that the leader makes for itself.
var noCaller sessions.Caller

// changer changes entries without leaving any node with a stale cache. A change has
// three steps:
//
//  1. beginLocked stops new leases and reservations on the change's names.
//  2. commit takes back those that exist, and then writes the journal.
//  3. endLocked allows them again, and brings the other tables up to date.
//
// The steps are separate so that a handler can make its own checks in the same critical
// section as the first, and its own updates in the same one as the last.
type changer struct {
	*term
	waiters     fileWaiters
	revoker     *revoker
	reserver    *reserver
	committer   *committer
	observer    *observer
	collector   *collector
	replication *replication
	pinner      *pinner
}

// change is a transaction on its way through a changer. If it has no transaction, commit
// does nothing and endLocked only returns its result.
type change struct {
	caller      sessions.Caller // invalidates its own cache, so only the unforeseen files are revoked from it
	txn         *catalog.Txn
	keys        []catalog.Key       // all that it may change
	files       []block.Ino         // that had the names among those keys, and may not have them afterwards
	unforeseen  catalog.LinkedFiles // that it will change, and that the caller did not list
	scope       leases.Change
	absent      []catalog.Key // the names that it takes to be absent
	mustRecall  bool          // some of those are reserved
	revocations []revocation
	result      catalog.Result
}

// waits reports whether the change must hear from any node before it is committed.
func (ch *change) waits() bool { return ch.mustRecall || len(ch.revocations) > 0 }

// apply makes one of the leader's own changes, in all three steps.
func (c *changer) apply(op catalog.Op) error {
	c.mu.Lock()
	ch := c.beginLocked(noCaller, catalog.NewTxn(0, op))
	c.mu.Unlock()
	c.commit(&ch)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.endLocked(&ch)
}

// beginLocked starts a change. It must be followed by commit and endLocked.
func (c *changer) beginLocked(caller sessions.Caller, txn *catalog.Txn) change {
	if err := c.catalog.Precheck(txn); err != nil { // spares the revocations for a change that is bound to fail
		return change{result: catalog.Result{Err: err}}
	}
	unforeseen := c.catalog.ListLinked(txn)
	ch := change{caller: caller, txn: txn, keys: txn.Touches(), unforeseen: unforeseen}
	for _, key := range ch.keys {
		if key.IsSelf() {
			continue
		}
		e := c.catalog.Get(key)
		if e == nil {
			ch.absent = append(ch.absent, key)
			continue
		}
		if ch.files = append(ch.files, e.Ino); e.IsDir() { // it may be removed for being empty
			ch.absent = append(ch.absent, catalog.Everything(e.Ino))
		}
	}
	ch.mustRecall = c.reserver.beginChangeLocked(caller, ch.absent)
	ch.scope = c.revoker.beginLocked(caller, txn, ch.keys)
	if ch.revocations = c.revoker.planLocked(caller, ch.scope, ch.unforeseen); !ch.waits() {
		c.observer.annotateLocked(txn)
	}
	return ch
}

// commit waits until no other node has the change's names cached, and then commits it.
func (c *changer) commit(ch *change) {
	if ch.txn == nil {
		return
	}
	if ch.mustRecall {
		if ch.result.Err = c.reserver.clear(ch.caller, ch.absent); ch.result.Err != nil {
			return
		}
		c.mu.Lock()
		ch.revocations = c.revoker.planLocked(ch.caller, ch.scope, ch.unforeseen) // the recalled nodes have leases on what they sent
		c.mu.Unlock()
	}
	if ch.waits() {
		c.revoker.send(ch.revocations)
		c.mu.Lock()
		c.observer.annotateLocked(ch.txn) // only now, since revoking can take a whole lease
		c.mu.Unlock()
	}
	// A caller that has registered again may have cached the names anew, and is no
	// longer waiting to invalidate them.
	if ch.caller != noCaller {
		if ch.result.Err = ch.caller.Check(); ch.result.Err != nil {
			return
		}
	}
	ch.result = c.committer.commit(ch.txn)
}

// endLocked ends a change, and returns its outcome.
func (c *changer) endLocked(ch *change) error {
	if ch.txn == nil {
		return ch.result.Err
	}
	c.revoker.endLocked(ch.scope, ch.files)
	c.reserver.endChangeLocked(ch.caller, ch.absent)
	for _, key := range ch.keys {
		if key.IsSelf() {
			c.waiters.wake(key.Dir) // a Self key holds the file's own number there
		}
	}
	for _, file := range ch.files {
		c.waiters.wake(file)
	}
	for _, id := range ch.result.Dropped {
		c.collector.queueIfGarbageLocked(id)
	}
	for i := range ch.txn.Ops {
		op := &ch.txn.Ops[i]
		if op.Resolve != nil {
			c.replication.reviewLocked(op.Resolve.Version, 0)
		}
		c.pinner.reviewAfterLocked(op)
		c.observer.noteReplacementLocked(ch.caller, op)
	}
	return ch.result.Err
}
