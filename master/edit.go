package master

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// editor answers the calls that change the catalog without a draft, such as mkdir,
// rename, unlink and chmod.
type editor struct {
	*term
	claims    *claims.Table
	waiters   fileWaiters
	changer   *changer
	describer *describer
	syncWaits *syncWaiter
	reserver  *reserver
}

// change applies a node's operation, and answers with what is then at its keys.
func (e *editor) change(caller sessions.Caller, req proto.ChangeRequest) (proto.NamesReply, error) {
	if err := e.awaitStage(caller, e.namesOpen); err != nil {
		return proto.NamesReply{}, err
	}
	if rename := req.Op.Rename; rename != nil {
		if err := e.syncWaits.beforeRename(caller, rename); err != nil {
			return proto.NamesReply{}, err
		}
	}
	exempt := caller
	if req.RevokeCaller {
		exempt = noCaller
	}
	var ch change
	var newDir block.Ino
	err := e.await(caller, proto.PollWait, func() <-chan struct{} {
		// Removing one particular version must not take an open draft of the next with it.
		if remove := req.Op.Remove; remove != nil && remove.Only != nil && e.claims.Claimed(remove.Only.File) {
			return e.waiters.next(remove.Only.File)
		}
		ch = e.changer.beginLocked(exempt, catalog.NewTxn(req.OpID, req.Op))
		newDir = e.describer.leaseNewDirLocked(caller, &ch)
		return nil
	})
	if err != nil {
		return proto.NamesReply{}, err
	}

	e.changer.commit(&ch)

	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.changer.endLocked(&ch); err != nil {
		return proto.NamesReply{}, err
	}
	reply := e.describer.describeLocked(caller, slices.DeleteFunc(req.Op.Touches(), catalog.Key.IsEverything)...)
	if newDir != 0 && reply.Names[0].Entry != nil {
		reply.Names[0].NewDir = reply.Names[0].Entry.Ino == newDir
		reply.Reservation = e.reserver.grantLocked(caller, catalog.Everything(newDir)) // its maker is about to fill it
	}
	return reply, nil
}
