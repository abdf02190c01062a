package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// forget gives up on the nodes of a name that are away.
func (m *Master) forget(caller *session, name string) (none, error) {
	if err := m.awaitStage(caller, m.takenOver); err != nil {
		return none{}, err
	}
	away := m.awayNamed(name)
	if s := m.sessionNamed(name); s != nil && len(away) == 0 {
		// It may have only just died, so see whether it renews its lease.
		heard := s.leaseEnd
		m.unlocked(func() { pause(m.life, leaseTerm) })
		if s.leaseEnd.After(heard) {
			return none{}, block.ErrInvalid.Errorf("node %q is running: drain it instead", name)
		}
		return none{}, block.ErrBusy
	} else if len(away) == 0 {
		return none{}, errNoSuchNode(name)
	}
	for _, id := range away {
		if err := m.dismiss(id); err != nil {
			return none{}, err
		}
		if err := m.strikeOff(id); err != nil {
			return none{}, err
		}
	}
	return m.hurry(caller, none{})
}

// strikeOff takes a node off the catalog's list. If it has come back meanwhile, it
// is made to register again, which lists it anew.
func (m *Master) strikeOff(id block.NodeID) error {
	err := m.commit(&catalog.Op{Forget: &catalog.Forget{Node: id}}).Err
	m.awayCopies.forget(id)
	if s := m.sessions[id]; s != nil {
		m.endEpoch(s)
	}
	return err
}
