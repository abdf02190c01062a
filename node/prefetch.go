package node

const maxPrefetchers = 2

// prefetch sets the chunks to fetch in the background.
func (f *fetch) prefetch(from, to int) {
	f.joinSwarm()
	f.mu.Lock()
	defer f.mu.Unlock()
	if to = min(to, len(f.present)); to > f.upTo || from > f.ahead || f.prefetchers == 0 {
		f.ahead, f.upTo = from, to
	}
	for f.prefetchers < maxPrefetchers {
		first, count := f.claimAhead()
		if count == 0 {
			return
		}
		f.prefetchers++
		f.workers.Go(func() { f.runPrefetcher(first, count) })
	}
}

// claimAhead claims the next chunks to prefetch. It needs f.mu.
func (f *fetch) claimAhead() (first, count int) {
	for ; f.ahead < f.upTo && f.copy != nil && !f.broken; f.ahead++ {
		if count := f.claim(f.ahead, len(f.present)); count > 0 {
			return f.ahead, count
		}
	}
	return 0, 0
}

func (f *fetch) runPrefetcher(first, count int) {
	for count > 0 {
		err := f.load(f.node.life, first, count)
		f.mu.Lock()
		if err != nil {
			f.upTo = 0 // a reader will meet the failure, and report it
		}
		if first, count = f.claimAhead(); count == 0 {
			f.prefetchers--
		}
		f.mu.Unlock()
	}
}
