package master

import (
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// revoker takes cached names back from nodes. If a node does not answer, the revoker
// stops renewing its lease and waits for that to run out.
type revoker struct {
	*term
	sessions *sessions.Table
	leases   *leases.Table
	epochs   *epochEnder
}

// revocation is the names to take back from one node.
type revocation struct {
	*leases.Revocation
	session *sessions.Session
	epoch   proto.Epoch // the session's when the revocation was planned, or 0
}

// beginLocked stops new leases on what a transaction may change. The keys are all that it touches.
func (r *revoker) beginLocked(caller sessions.Caller, txn *catalog.Txn, keys []catalog.Key) leases.Change {
	scope := leases.Change{By: caller.CallEpoch, Keys: keys, Dirs: r.timesOnlyLocked(txn)}
	if len(scope.Dirs) > 0 {
		scope.Keys = slices.DeleteFunc(slices.Clone(keys), func(key catalog.Key) bool { return key.IsSelf() && slices.Contains(scope.Dirs, key.Dir) })
	}
	r.leases.BeginChange(scope)
	return scope
}

// endLocked allows leases again after beginLocked. It ends those in any of some files
// that was a directory, and is gone.
func (r *revoker) endLocked(scope leases.Change, files []block.Ino) {
	r.leases.EndChange(scope, time.Now())
	for _, file := range files {
		if r.leases.HasDir(file) && r.catalog.Get(catalog.Self(file)) == nil {
			r.leases.RemoveDir(file)
		}
	}
}

// timesOnlyLocked lists the directories of which a transaction changes only the leases.Times.
// It holds each rename to what it finds, since the name may lead to a directory by the commit.
func (r *revoker) timesOnlyLocked(txn *catalog.Txn) (dirs []block.Ino) {
	for _, op := range txn.Ops {
		if rename := op.Rename; rename != nil {
			moved := r.catalog.Get(rename.From)
			rename.NotDir = !rename.Exchange && moved != nil && !moved.IsDir()
		}
	}
	return txn.FilesOnlyIn()
}

// planLocked lists the revocations that must precede a change. The caller has forgotten all of its
// scope, but for the unforeseen files.
func (r *revoker) planLocked(caller sessions.Caller, scope leases.Change, unforeseen catalog.LinkedFiles) (plan []revocation) {
	var exempt block.NodeID
	if caller != noCaller {
		exempt = caller.Node.ID
	}
	var byNode leases.Revocations
	for _, key := range scope.Keys {
		parts := leases.Whole
		if key.IsSelf() && caller != noCaller && unforeseen.Has(key.Dir) {
			byNode = r.revokeOtherNamesLocked(byNode, key.Dir, scope)
			continue
		}
		if key.IsSelf() {
			e := r.catalog.Get(key)
			if e == nil {
				continue
			}
			if e.IsLinked() {
				for _, name := range r.catalog.Names(e.Ino) {
					byNode = r.leases.Revoke(byNode, name, parts, exempt)
				}
				continue
			}
			if key = e.Key(); e.IsDir() {
				parts &^= leases.Name
			}
		}
		byNode = r.leases.Revoke(byNode, key, parts, exempt)
	}
	for _, dir := range scope.Dirs {
		if e := r.catalog.Get(catalog.Self(dir)); e != nil {
			byNode = r.leases.RevokeTimes(byNode, e, exempt)
		}
	}
	for node, names := range byNode {
		s := r.sessions.Get(node)
		plan = append(plan, revocation{names, s, s.Epoch()})
	}
	return plan
}

// revokeOtherNamesLocked adds a linked file's names outside a change's scope to the revocations of
// all nodes, even the caller. It takes only their attributes, since they still lead to the file,
// and the caller's kernel could not drop a name while it has directories locked for the call.
func (r *revoker) revokeOtherNamesLocked(byNode leases.Revocations, file block.Ino, scope leases.Change) leases.Revocations {
	for _, name := range r.catalog.Names(file) {
		if !slices.Contains(scope.Keys, name) {
			byNode = r.leases.Revoke(byNode, name, leases.Whole&^leases.Name, "")
		}
	}
	return byNode
}

// send returns once no node can be using the names in a plan.
func (r *revoker) send(plan []revocation) {
	var calls sync.WaitGroup
	for _, rev := range plan {
		calls.Go(func() {
			if !r.ask(rev) {
				r.giveUp(rev)
				r.awaitLeaseEnd(rev.session)
			}
		})
	}
	calls.Wait()
}

// ask sends one revocation, and reports whether the node has confirmed it.
func (r *revoker) ask(rev revocation) bool {
	if rev.epoch == 0 {
		return false
	}
	node := rev.session.Node
	reply, err := proto.RevokeCall.Call(r.endpoint, node.Addr, proto.LeaseDuration, proto.RevokeRequest{Node: node.ID, Names: rev.Names, Unlist: rev.Unlist})
	if err != nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leases.Confirm(rev.Revocation, reply)
	return true
}

// giveUp ends the epoch in which a node has missed a revocation, unless that has ended already.
func (r *revoker) giveUp(rev revocation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := rev.session
	if rev.epoch == 0 || s.Epoch() != rev.epoch {
		return
	}
	if s.MissRevocation() {
		r.spawn(func() { r.probe(s) })
	}
	r.epochs.endLocked(s)
}

// awaitLeaseEnd returns once a node can no longer trust what it cached in an epoch that
// has ended: its lease has run out, or it has emptied its cache and registered again.
func (r *revoker) awaitLeaseEnd(s *sessions.Session) {
	const poll = proto.LeaseDuration / 100
	for !r.releaseIfExpired(s) {
		time.Sleep(poll)
	}
}

// releaseIfExpired reports whether awaitLeaseEnd can return. It releases leases that have
// run out, so that later changes need not wait for them.
func (r *revoker) releaseIfExpired(s *sessions.Session) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case s.Registered() || r.sessions.Get(s.Node.ID) != s: // registering, or the end of the session, has released them
		return true
	case time.Now().Before(s.LeaseEnd()):
		return false
	}
	r.leases.ReleaseAll(s.Node.ID)
	return true
}

// probe keeps sending empty revocations to a node that has missed one. Once the node
// answers, it may have leases again, and it is made to register again to get them.
func (r *revoker) probe(s *sessions.Session) {
	for task.Sleep(s.Context(), tick) {
		_, err := proto.RevokeCall.CallContext(s.Context(), r.endpoint, s.Node.Addr, proto.LeaseDuration, proto.RevokeRequest{Node: s.Node.ID})
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			s.AnswerRevocation()
			if !s.MayCache() {
				r.epochs.endLocked(s)
			}
			return
		}
	}
}
