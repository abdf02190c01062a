package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Copies are collected when neither the catalog nor a claim has their version.
// Version ids are not reused, so what is garbage once stays garbage.

func (m *Master) isGarbage(id block.VersionID) bool {
	return m.claimed[id] == 0 && !m.catalog.Keeps(id)
}

// queueIfGarbage has a version's copies dropped, if it is garbage. Its replicas on
// disk wait for the next sync, since a power cut could still undo its removal.
// Its cached copies wait with them, so as not to slow a purge down.
func (m *Master) queueIfGarbage(id block.VersionID) {
	if !m.isGarbage(id) {
		return
	}
	for s := range m.holders.of(id) {
		if h := s.holdings[id]; !m.hasTakenOver() || h.role == block.Replica && h.tiers&block.Disk != 0 {
			m.garbage = append(m.garbage, id)
			return
		}
	}
	m.orderDrops(id)
}

func (m *Master) orderDrops(id block.VersionID) {
	for s := range m.holders.of(id) {
		s.drops[id] = struct{}{}
	}
}

// collect syncs the journal, and then orders the copies dropped that were waiting
// for that.
func (m *Master) collect() error {
	m.collecting.Lock()
	defer m.collecting.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	var doomed []block.VersionID
	if m.hasTakenOver() {
		for _, id := range m.garbage {
			if m.isGarbage(id) {
				doomed = append(doomed, id)
			}
		}
		m.garbage = nil
	}
	if err := m.syncJournal(); err != nil {
		return err
	}
	for _, id := range doomed {
		m.orderDrops(id)
	}
	return nil
}

// collectGarbage does its periodic work. A failure ends the term.
func (m *Master) collectGarbage() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.purge.goesOn(len(m.garbage), m.prepared) {
		_ = m.syncJournal()
	} else {
		m.unlocked(func() { _ = m.collect() })
	}
}

// syncJournal needs m.mu, and gives it up meanwhile.
func (m *Master) syncJournal() (err error) {
	mark := m.catalog.Mark()
	m.unlocked(func() { err = m.term.Sync() })
	if err != nil {
		m.depose()
		return block.ErrUnreachable.Errorf("sync the catalog: %v", err)
	}
	if m.durable.Before(mark) {
		m.durable = mark
	}
	return nil
}

func (m *Master) sync(*session, proto.None) (_ proto.None, err error) {
	m.unlocked(func() { err = m.collect() })
	return proto.None{}, err
}
