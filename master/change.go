package master

import (
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// change applies a node's operation, and answers with what is then at its keys.
func (m *Master) change(s *session, req proto.ChangeRequest) (proto.NamesReply, error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return proto.NamesReply{}, err
	}
	// Removing one particular version must not take an open draft of the next with it.
	if remove := req.Op.Remove; remove != nil && remove.Only != nil {
		if err := m.awaitUnclaimed(s, remove.Only.File); err != nil {
			return proto.NamesReply{}, err
		}
	}
	if err := m.syncBeforeRename(s, &req.Op); err != nil {
		return proto.NamesReply{}, err
	}
	op, caller := &req.Op, s
	if req.RevokeCaller {
		caller = nil
	}
	if err := m.applyOnce(caller, req.OpID, op); err != nil {
		return proto.NamesReply{}, err
	}
	return m.tell(s, slices.DeleteFunc(op.Touches(), catalog.Key.IsEverything)...), nil
}

// apply revokes the names that an operation touches, and then commits it. No lease
// is granted on them in between. The caller is nil for the master's own
// operations. It needs m.mu, and gives it up meanwhile.
func (m *Master) apply(caller *session, op *catalog.Op) error { return m.applyOnce(caller, 0, op) }

// applyOnce is apply for an operation that must not take effect again if its id has.
func (m *Master) applyOnce(caller *session, id uint64, op *catalog.Op) error {
	if err := m.catalog.Precheck(catalog.NewTxn(id, *op)); err != nil {
		return err
	}
	keys := op.Touches()
	var before []*catalog.Entry
	for _, key := range keys {
		m.changing[key]++
		if e := m.catalog.Get(key); e != nil {
			before = append(before, e)
		}
	}
	var began proto.Epoch
	if caller != nil {
		began = caller.epoch
	}
	m.revoke(caller, keys)

	result := catalog.Result{Err: block.ErrUnregistered}
	if caller == nil || caller.epoch == began {
		result = m.commit(catalog.NewTxn(id, *m.observe(op)))
	}

	for _, key := range keys {
		m.changing[key]--
		if m.changing[key] == 0 {
			delete(m.changing, key)
		}
	}
	for _, e := range before {
		m.wake(e.Ino)
	}
	for _, id := range result.Dropped {
		m.queueIfGarbage(id)
	}
	if op.Settle != nil {
		m.review(op.Settle.Version, 0)
	}
	m.reviewPinsAfter(op)
	m.noteReplacementAfter(caller, op)
	return result.Err
}

// commit puts an operation through the journal. It needs m.mu, and gives it up meanwhile.
func (m *Master) commit(txn *catalog.Txn) (result catalog.Result) {
	if m.life.Err() != nil {
		return catalog.Result{Err: errNotLeader}
	}
	txn.Time = time.Now().UnixNano()
	m.unlocked(func() { result = m.logShortened(txn) })
	if errors.Is(result.Err, block.ErrUnreachable) {
		m.depose() // the operation may yet take effect, behind the backs of new leases
	}
	return result
}

// logShortened logs and applies an operation. A Prepare is logged with only the
// checksums that change, so that an append's record costs what it adds.
func (m *Master) logShortened(txn *catalog.Txn) catalog.Result {
	if op := &txn.Ops[0]; op.Prepare != nil {
		if e := m.catalog.Get(catalog.Self(op.Prepare.Ino)); e != nil {
			if short := op.Prepare.Shortened(e.Version); short != nil {
				result := m.term.Apply(&catalog.Txn{ID: txn.ID, Time: txn.Time, Ops: []catalog.Op{{Prepare: short}}})
				if !errors.Is(result.Err, catalog.ErrStaleDiff) {
					return result
				}
			}
		}
	}
	return m.term.Apply(txn)
}
