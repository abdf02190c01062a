package master

import (
	"errors"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// journalWriter is the part of a journal.Term that changes the catalog.
type journalWriter interface {
	Apply(*catalog.Txn) catalog.Result
	Sync() error
}

// committer writes to the journal, and ends the term if it cannot tell whether a write
// has taken effect. A transaction that changes names goes through changer instead.
type committer struct {
	*term
	journal journalWriter
	epochs  *epochEnder

	durableMu sync.Mutex
	durable   catalog.Position // the latest that is known to be synced
}

// commit logs a transaction and applies it to the catalog.
func (c *committer) commit(txn *catalog.Txn) catalog.Result {
	if c.over() {
		return catalog.Result{Err: errNotLeader}
	}
	txn.Time = time.Now().UnixNano()
	result := c.applyShortened(txn)
	if errors.Is(result.Err, block.ErrUnreachable) {
		c.endTerm() // the transaction may still take effect, and no new lease would be revoked for it
	}
	return result
}

// applyShortened logs a Prepare with only the checksums that change, so that the record
// of an append is in proportion to what it adds. It logs anything else as it is.
func (c *committer) applyShortened(txn *catalog.Txn) catalog.Result {
	if len(txn.Ops) == 1 && txn.Ops[0].Prepare != nil {
		prepare := txn.Ops[0].Prepare
		if e := c.catalog.Get(catalog.Self(prepare.Ino)); e != nil {
			if short := prepare.Shortened(e.Version); short != nil {
				shortTxn := catalog.NewTxn(txn.ID, catalog.Op{Prepare: short})
				shortTxn.Time = txn.Time
				if result := c.journal.Apply(shortTxn); !errors.Is(result.Err, catalog.ErrStaleDiff) {
					return result
				}
			}
		}
	}
	return c.journal.Apply(txn)
}

// commitAndSync commits one of the leader's own operations, and makes it durable at once.
func (c *committer) commitAndSync(op catalog.Op) catalog.Result {
	result := c.commit(catalog.NewTxn(0, op))
	if result.Err == nil {
		result.Err = c.sync()
	}
	return result
}

// sync makes every transaction so far survive a power cut. A failure ends the term.
func (c *committer) sync() error {
	position := c.catalog.Position()
	if err := c.journal.Sync(); err != nil {
		c.endTerm()
		return block.ErrUnreachable.Errorf("sync the catalog: %v", err)
	}
	c.durableMu.Lock()
	defer c.durableMu.Unlock()
	if c.durable.Before(position) {
		c.durable = position
	}
	return nil
}

// durablePosition returns the latest point of the catalog that is known to be synced.
func (c *committer) durablePosition() catalog.Position {
	c.durableMu.Lock()
	defer c.durableMu.Unlock()
	return c.durable
}

// endTerm refuses every call from now on, and tells the workers to stop.
func (c *committer) endTerm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel()
	c.epochs.endAllLocked()
}
