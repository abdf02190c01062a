package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// forget gives up on the nodes of a name that are away.
func (m *Master) forget(caller *session, name string) (proto.None, error) {
	if err := m.awaitStage(caller, m.takenOver); err != nil {
		return proto.None{}, err
	}
	away := m.awayNamed(name)
	if s := m.sessionNamed(name); s != nil && len(away) == 0 {
		// It may have only just died, so see whether it renews its lease.
		heard := s.leaseEnd
		m.unlocked(func() { worker.Sleep(m.life, proto.LeaseTerm) })
		if s.leaseEnd.After(heard) {
			return proto.None{}, block.ErrInvalid.Errorf("node %q is running: drain it instead", name)
		}
		return proto.None{}, block.ErrBusy
	} else if len(away) == 0 {
		return proto.None{}, errNoSuchNode(name)
	}
	for _, id := range away {
		if err := m.dismiss(id); err != nil {
			return proto.None{}, err
		}
		if err := m.strikeOff(id); err != nil {
			return proto.None{}, err
		}
	}
	return m.hurry(caller, proto.None{})
}

// strikeOff takes a node off the catalog's list. If it has come back meanwhile, it
// is made to register again, which lists it anew.
func (m *Master) strikeOff(id block.NodeID) error {
	err := m.commit(catalog.NewTxn(0, catalog.Op{Forget: &catalog.Forget{Node: id}})).Err
	m.awayCopies.forget(id)
	if s := m.sessions[id]; s != nil {
		m.endEpoch(s)
	}
	return err
}
