package catalog

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// MaxOps bounds the operations in a transaction, and so how long it holds the lock.
const MaxOps = 1024

// Txn is a transaction: operations that take effect in order, all or none. Each
// sees what those before it did. It is one record of the journal, and counts as one
// change in the catalog's history.
type Txn struct {
	// ID makes a transaction safe to send again: it takes effect at most once. It
	// is 0 for the master's own transactions, which are harmless if repeated.
	ID uint64
	// Time is when the leader logged it, in Unix nanoseconds.
	Time int64
	Ops  []Op
}

// NewTxn returns a transaction whose Time is still to be set.
func NewTxn(id uint64, ops ...Op) *Txn {
	if len(ops) != 1 {
		return &Txn{ID: id, Ops: slices.Clone(ops)}
	}
	single := &struct { // one allocation, since nearly all transactions are like this
		txn Txn
		ops [1]Op
	}{ops: [1]Op(ops)}
	single.txn = Txn{ID: id, Ops: single.ops[:]}
	return &single.txn
}

// Touches lists the keys of all that the transaction may change, each once.
func (txn *Txn) Touches() []Key {
	if len(txn.Ops) == 1 {
		return txn.Ops[0].Touches()
	}
	var keys []Key
	listed := map[Key]bool{}
	for i := range txn.Ops {
		for _, key := range txn.Ops[i].Touches() {
			if !listed[key] {
				keys, listed[key] = append(keys, key), true
			}
		}
	}
	return keys
}

// CanWait reports whether the journal may refuse the transaction while it is short
// of room. It may if the transaction has any operation that can wait, since that
// would use the room that is kept for the others.
func (txn *Txn) CanWait() bool {
	for i := range txn.Ops {
		if txn.Ops[i].canWait() {
			return true
		}
	}
	return false
}

// Result is what a transaction did. With Err, it did nothing.
type Result struct {
	Err     error
	Dropped []block.VersionID // versions that no file needs any more
	Run     uint64            // the run number that a Start gave out
}

// drop adds versions to Dropped, leaving out the id 0, which is no version.
func (r *Result) drop(ids ...block.VersionID) {
	for _, id := range ids {
		if id != 0 {
			r.Dropped = append(r.Dropped, id)
		}
	}
}

// Apply carries out a transaction, wholly or not at all. One that has already taken
// effect does nothing, and succeeds. The catalog may keep what the operations point
// to, so the caller must not change that afterwards.
func (c *Catalog) Apply(txn *Txn) Result {
	if err := txn.validate(); err != nil {
		return Result{Err: err}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.applied.has(txn.ID) {
		return Result{}
	}
	var result Result
	if err := c.applyOps(txn, &result); err != nil {
		c.undo.rollBack()
		return Result{Err: err}
	}
	c.undo.clear()
	c.history.Changes++
	if txn.ID != 0 {
		c.applied.add(txn.ID)
	}
	return result
}

// applyOps stops at the first operation that fails.
func (s *state) applyOps(txn *Txn, result *Result) error {
	for i := range txn.Ops {
		s.undo.recording = i < len(txn.Ops)-1
		droppedBefore := len(result.Dropped)
		if err := txn.Ops[i].action().apply(s, txn.Time, result); err != nil {
			return err
		}
		s.versions.remove(result.Dropped[droppedBefore:]...)
	}
	if len(txn.Ops) > 1 { // a later operation may have prepared what an earlier one dropped
		result.Dropped = slices.DeleteFunc(result.Dropped, s.versions.keeps)
	}
	return nil
}

// Precheck returns the error of a transaction that is plainly going to fail, which
// saves the leader from revoking its names. It does not find every such error, and
// looks only at the first operation, since the others depend on that.
func (c *Catalog) Precheck(txn *Txn) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(txn.Ops) == 0 || c.applied.has(txn.ID) {
		return nil
	}
	switch first := &txn.Ops[0]; {
	case first.Create != nil && c.tree.get(first.Create.At) != nil:
		return block.ErrExists
	case first.Link != nil && c.tree.get(first.Link.At) != nil:
		return block.ErrExists
	case first.Remove != nil:
		if e := c.tree.get(first.Remove.At); e != nil {
			return e.checkRemovable(first.Remove.Dir)
		}
	}
	return nil
}
