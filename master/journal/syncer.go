package journal

// syncer syncs the log on a goroutine of its own, so that the writer does not wait. Each item
// of its queue asks for a sync, and is closed after it unless it is nil.
type syncer struct {
	queue     *queue[chan struct{}]
	storage   *storage
	consensus *consensus
}

func newSyncer(s *storage, c *consensus) *syncer {
	y := &syncer{storage: s, consensus: c}
	y.queue = newQueue(y.process)
	return y
}

func (s *syncer) process(requests []chan struct{}) {
	last := s.consensus.beginSync()
	if s.storage.sync() != nil {
		return // the journal has broken, which ends all waits
	}
	s.consensus.synced(last)
	for _, done := range requests {
		if done != nil {
			close(done)
		}
	}
}
