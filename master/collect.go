package master

import "github.com/blockfs/blockfs/internal/block"

// Copies are collected when neither the catalog nor a claim has their version.
// Version ids are not reused, so what is garbage once stays garbage.

func (m *Master) isGarbage(id block.VersionID) bool {
	return m.claimed[id] == 0 && m.catalog.FileOf(id) == nil
}

// suspect queues a version's copies for collection, if it is garbage. Those
// that no restart could want again are dropped without waiting for a sync.
func (m *Master) suspect(id block.VersionID) {
	if len(m.holders[id]) == 0 || !m.isGarbage(id) {
		return
	}
	durable := false
	for _, h := range m.holders[id] {
		if !m.isSettled() || h.role == block.Replica && h.tiers&block.Disk != 0 {
			durable = true
		} else {
			h.session.drops[id] = struct{}{}
		}
	}
	if durable {
		m.suspects = append(m.suspects, id)
	}
}

// collect syncs the journal, then orders the copies that it made garbage dropped.
func (m *Master) collect() error {
	m.collecting.Lock()
	defer m.collecting.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	var garbage []block.VersionID
	if m.isSettled() {
		for _, id := range m.suspects {
			if m.isGarbage(id) {
				garbage = append(garbage, id)
			}
		}
		m.suspects = nil
	}
	var err error
	if m.unlocked(func() { err = m.journal.Sync() }); err != nil {
		m.suspects = append(m.suspects, garbage...)
		return err
	}
	for _, id := range garbage {
		for _, h := range m.holders[id] {
			h.session.drops[id] = struct{}{}
		}
	}
	return nil
}

func (m *Master) collectOrLog() {
	if err := m.collect(); err != nil {
		m.logSyncFailure.Do(func() { m.log.Error("cannot sync the catalog, so no disk space will be freed", "error", err) })
	}
}

func (m *Master) sync(*session, none) (_ none, err error) {
	m.unlocked(func() { err = m.collect() })
	return none{}, err
}

func (s *session) orders() orders {
	var o orders
	for id := range s.drops {
		if len(o.Drop) == maxCopiesPerCall {
			break
		}
		o.Drop = append(o.Drop, id)
	}
	for _, pin := range s.pins {
		if o.count() == maxCopiesPerCall {
			break
		}
		o.Pin = append(o.Pin, pin)
	}
	return o
}
