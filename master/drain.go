package master

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// drainTerm is how long a drain goes on after its caller last asked.
const drainTerm = 3 * time.Second

// drain is the state of a node that is being emptied. It takes no new replicas
// or drafts, and its replicas do not count.
type drain struct {
	until time.Time // when it is given up, unless its caller asks again
	// left has the versions that depended on the node at the last look. Those that come
	// to depend on it later are added as they are reviewed.
	left     map[block.VersionID]struct{}
	surveyed uint64        // Master.membership when the last look at all of its copies began
	look     chan struct{} // closed when the look that is under way ends; or nil
	failure  error         // why one of those left cannot be moved
	done     bool          // none is left, and none may depend on the node from now on
}

// drain starts or continues to empty a node.
func (m *Master) drain(caller *session, name string) (proto.DrainProgress, error) {
	if err := m.awaitStage(caller, m.takenOver); err != nil {
		return proto.DrainProgress{}, err
	}
	m.awaitSuccessors(name)
	s := m.sessionNamed(name)
	if s == nil && len(m.awayNamed(name)) > 0 {
		return proto.DrainProgress{}, block.ErrInvalid.Errorf("node %q is away: start it, or give up on it with forget", name)
	} else if s == nil {
		return proto.DrainProgress{}, errNoSuchNode(name)
	}
	progress, err := m.advanceDrain(caller, s)
	if err != nil && !errors.Is(err, block.ErrBusy) && !errors.Is(err, block.ErrUnregistered) {
		m.endDrain(s)
		return progress, fmt.Errorf("cannot drain %s: %w", name, err)
	}
	return progress, err
}

// awaitSuccessors gives the other masters a moment to answer a leader that is new,
// as it is after a drain has made the last one hand over.
func (m *Master) awaitSuccessors(name string) {
	for range proto.LeaseTerm / tick {
		s := m.sessionNamed(name)
		if s == nil || countVoters(m.term.Members()) < 2 {
			return
		}
		if _, err := m.successors(s.node.ID); err == nil {
			return
		}
		m.unlocked(func() { worker.Sleep(m.life, tick) })
	}
}

func (m *Master) advanceDrain(caller, s *session) (proto.DrainProgress, error) {
	progress := proto.DrainProgress{Node: s.node}
	if _, err := m.successors(s.node.ID); err != nil {
		return progress, err
	}
	if s.drain == nil {
		s.drain = &drain{left: map[block.VersionID]struct{}{}}
		m.draining++
		m.membership++
	}
	d := s.drain
	d.until = time.Now().Add(drainTerm)
	if d.look == nil {
		d.look = make(chan struct{})
		m.workers.Go(func() { m.lookAtDrain(s, d) })
	}
	if err := m.awaitClose(caller, d.look, time.After(proto.PollWait)); err != nil || s.drain != d {
		return progress, cmp.Or(err, error(block.ErrBusy))
	}
	if d.failure != nil {
		return progress, d.failure
	}
	if d.surveyed != m.membership {
		return progress, block.ErrBusy
	}
	for id := range s.unconfirmed { // no review has seen these yet
		m.noteDependence(s, id)
	}
	progress.Blocks, progress.Drafts = len(d.left), len(s.claims)
	if progress.Blocks+progress.Drafts > 0 || s.doubted() {
		return progress, nil
	}
	d.done, progress.Done = true, true
	return progress, m.dismiss(s.node.ID)
}

// lookAtDrain brings a drain up to date. It looks at all of the node's copies if the
// cluster's members have changed, since those decide how many replicas are wanted.
func (m *Master) lookAtDrain(s *session, d *drain) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() {
		close(d.look)
		d.look = nil
	}()
	scan := m.newScan()
	if began := m.membership; d.surveyed != began {
		for id := range s.holdings {
			if !scan.step() || s.drain != d {
				return
			}
			if m.dependsOn(s, id) {
				d.left[id] = struct{}{}
				if m.review(id, 0); m.needs[id] != nil {
					m.needs[id].hurry()
				}
			}
		}
		d.surveyed = began
	}
	for id := range d.left {
		if !scan.step() || s.drain != d {
			return
		}
		if !m.dependsOn(s, id) {
			delete(d.left, id)
		} else if n, e := m.needs[id], m.published(id); n != nil && e != nil && n.stuck && !errors.Is(n.failure, block.ErrUnreachable) {
			d.failure = fmt.Errorf("%q cannot be moved: %w", m.catalog.Path(e), cmp.Or(n.failure, error(block.ErrNoSpace)))
			return
		}
	}
}

// noteDependence has a drain wait for a version, if that depends on its node.
func (m *Master) noteDependence(s *session, id block.VersionID) {
	if s.drain != nil && m.dependsOn(s, id) {
		s.drain.left[id] = struct{}{}
	}
}

// dependsOn reports whether a version would be short of replicas without a node's copy.
func (m *Master) dependsOn(s *session, id block.VersionID) bool {
	h, held := s.holdings[id]
	if !held || m.isGarbage(id) {
		return false
	}
	e := m.published(id)
	if e == nil { // claimed or pending, so it may yet be published
		return true
	}
	if h.role == block.Cached {
		return len(m.keepers(id)) == 0
	}
	return len(m.keepers(id)) < max(m.wanted(e), 1)
}

func (m *Master) endDrain(s *session) {
	if s.drain != nil {
		s.drain = nil
		m.draining--
		m.membership++
		m.surveyAfter(0) // its replicas count again, or are gone
	}
}

func (m *Master) sessionNamed(name string) *session {
	for _, s := range m.sessions {
		if s.node.Name == name {
			return s
		}
	}
	return nil
}

func (m *Master) awayNamed(name string) (away []block.NodeID) {
	for id, known := range m.catalog.Nodes() {
		if known == name && m.sessions[id] == nil {
			away = append(away, id)
		}
	}
	return away
}

func errNoSuchNode(name string) error {
	return block.ErrNotFound.Errorf("no node is named %q: status lists them", name)
}
