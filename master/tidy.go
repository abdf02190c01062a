package master

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// tidy finishes what a file's writer left pending, and removes a file that is
// abandoned, evicted or expired. It needs m.mu, and gives it up meanwhile.
func (m *Master) tidy(file block.Ino) {
	if !m.hasTakenOver() {
		return // a node that has not reported yet may have a claim or a copy
	}
	delete(m.untidy, file)
	for op := m.remedy(file); op != nil; op = m.remedy(file) {
		if err := m.apply(nil, op); err != nil && !errors.Is(err, block.ErrNotFound) {
			m.untidy[file] = struct{}{}
			return
		}
	}
}

// remedy returns the next operation that tidying a file takes, or nil.
func (m *Master) remedy(file block.Ino) *catalog.Op {
	e := m.catalog.Get(catalog.Self(file))
	switch {
	case e == nil:
		return nil
	case e.Pending != nil:
		if m.claimed[e.Pending.Version.ID] > 0 {
			return nil
		}
		// Its writer is gone, but the close may have returned, so it must be published.
		whole := e.Pending.Needs == 0 || m.catalog.FileOf(e.Pending.Needs) != nil
		return &catalog.Op{Settle: &catalog.Settle{Ino: file, Version: e.Pending.Version.ID, Publish: whole}}
	case len(m.claims[file]) > 0:
		return nil
	}
	lost := e.Unborn || inMemoryOnly(e) && m.holders.count(e.Version.ID) == 0
	if lost || e.Expired(time.Now().UnixNano()) {
		return &catalog.Op{Remove: &catalog.Remove{At: e.Key(), Only: &catalog.FileVersion{File: file, Version: e.Version.ID}, IfExpired: !lost}}
	}
	return nil
}

// inMemoryOnly reports whether a file goes with its last copy.
func inMemoryOnly(e *catalog.Entry) bool { return e.Version.ID != 0 && !e.Version.Level.Disk() }

// tidyAll tidies the files that have been noted as perhaps needing it.
func (m *Master) tidyAll() {
	m.tidying.Lock()
	defer m.tidying.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.hasTakenOver() {
		return
	}
	files, scan := m.untidy, m.newScan()
	m.untidy = map[block.Ino]struct{}{}
	for file := range files {
		if !scan.step() {
			return
		}
		m.tidy(file)
	}
	for _, s := range m.sessions {
		if len(s.evictions.files) > 0 {
			_, _ = m.tidyEvictions(s, proto.None{}) // what is left waits for the next tick
		}
	}
}

// removeExpired removes the blocks that have outlived their time to live. It has a
// worker to itself, so that nothing waits behind a backlog of them.
func (m *Master) removeExpired() {
	if !m.hasTakenOver() {
		return
	}
	for file := range m.catalog.Expired(time.Now()) {
		if m.life.Err() != nil {
			return
		}
		m.mu.Lock()
		m.tidy(file)
		m.mu.Unlock()
	}
}
