package master

import (
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// evictions is the memory-only files whose last copy one node has dropped. A put
// that evicts waits for their names to go, and for no other tidying.
type evictions struct {
	tidying sync.Mutex  // taken before Master.mu
	files   []block.Ino // guarded by Master.mu
}

// noteEviction follows a node's report that a copy has gone.
func (m *Master) noteEviction(s *session, id block.VersionID) {
	if m.holders.count(id) > 0 {
		return
	}
	if e := m.published(id); e != nil && inMemoryOnly(e) {
		s.evictions.files = append(s.evictions.files, e.Ino)
	}
}

// tidyEvictions removes the names of the blocks that a node has evicted. If that
// takes longer than pollWait it fails with block.ErrBusy, and the node asks again.
func (m *Master) tidyEvictions(s *session, _ proto.None) (proto.None, error) {
	deadline, scan := time.Now().Add(proto.PollWait), m.newScan()
	m.unlocked(s.evictions.tidying.Lock)
	defer s.evictions.tidying.Unlock()
	for range len(s.evictions.files) {
		if !scan.step() || time.Now().After(deadline) {
			return proto.None{}, block.ErrBusy
		}
		file := s.evictions.files[0]
		s.evictions.files = s.evictions.files[1:]
		m.tidy(file)
	}
	return proto.None{}, nil
}
