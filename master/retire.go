package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// retirer answers the calls by which nodes leave. A node that only stops stays in the
// catalog, and is listed as away. One that has been drained or forgotten is removed from it.
type retirer struct {
	*term
	sessions  *sessions.Table
	locations *locations.Table
	drains    *drains.Table
	epochs    *epochEnder
	committer *committer
	liveness  *liveness
	masters   *masterGroup
	repairer  *repairer
}

// leave ends the session of a node that is stopping.
func (r *retirer) leave(caller sessions.Caller, _ proto.None) (proto.None, error) {
	r.mu.Lock()
	err, drained := caller.Check(), r.drains.Drained(caller.Node.ID)
	if err == nil {
		r.liveness.endSessionLocked(caller.Session)
	}
	r.mu.Unlock()
	if err != nil || !drained {
		return proto.None{}, err
	}
	return proto.None{}, r.unlist(caller.Node.ID)
}

// retire removes a drained node that has stopped, even if its leave was refused.
func (r *retirer) retire(node block.Node) (proto.None, error) {
	r.mu.Lock()
	s := r.sessions.Get(node.ID)
	restarted := s != nil && s.Node.Run != node.Run
	if s != nil && !restarted {
		r.liveness.endSessionLocked(s)
	}
	r.mu.Unlock()
	if restarted {
		return proto.None{}, nil
	}
	// A new leader may have made it a master again since its drain was done.
	if err := r.masters.remove(node.ID); err != nil || !r.catalog.Knows(node.ID) {
		return proto.None{}, err
	}
	return proto.None{}, r.unlist(node.ID)
}

// forget gives up on the nodes with a name that are away, and repairs what they had.
func (r *retirer) forget(caller sessions.Caller, name string) (none proto.None, err error) {
	if err := r.awaitStage(caller, r.tookOver); err != nil {
		return none, err
	}
	s, away := findNamed(r.term, r.sessions, name)
	switch {
	case len(away) > 0:
	case s == nil:
		return none, errNoSuchNode(name)
	case r.renewsLease(s):
		return none, block.ErrInvalid.Errorf("node %q is running: drain it instead", name)
	default: // it has only just died, and will soon count as away
		return none, block.ErrBusy
	}
	for _, id := range away {
		if err := r.masters.remove(id); err != nil {
			return none, err
		}
		if err := r.unlist(id); err != nil {
			return none, err
		}
	}
	return r.repairer.repairNow(caller, none)
}

// renewsLease waits for one lease, and reports whether a node has renewed its own meanwhile.
func (r *retirer) renewsLease(s *sessions.Session) bool {
	r.mu.Lock()
	before := s.LeaseEnd()
	r.mu.Unlock()
	task.Sleep(r.ctx, proto.LeaseDuration)
	r.mu.Lock()
	defer r.mu.Unlock()
	return s.LeaseEnd().After(before)
}

// unlist removes a node from the catalog. If the node has come back meanwhile, it is made to
// register again, which lists it anew.
func (r *retirer) unlist(node block.NodeID) error {
	err := r.committer.commit(catalog.NewTxn(0, catalog.Op{Forget: &catalog.Forget{Node: node}})).Err
	r.mu.Lock()
	defer r.mu.Unlock()
	r.locations.ForgetAway(node)
	if s := r.sessions.Get(node); s != nil {
		r.epochs.endLocked(s)
	}
	return err
}

// findNamed returns the session of the live node with a name, or nil, and the nodes with that
// name that are away. A name is unique only among live nodes.
func findNamed(t *term, live *sessions.Table, name string) (s *sessions.Session, away []block.NodeID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, known := range t.catalog.Nodes() {
		if known == name && live.Get(id) == nil {
			away = append(away, id)
		}
	}
	return live.Named(name), away
}

func errNoSuchNode(name string) error {
	return block.ErrNotFound.Errorf("no node is named %q: status lists them", name)
}
