package read

const (
	// maxPrefetchers bounds the goroutines that load one fetch's chunks ahead of its readers.
	maxPrefetchers = 2
	// maxReadAhead is how many chunks a sequential reader is kept ahead by.
	maxReadAhead = 64
)

// prefetchWindow is the chunks that a fetch is to load in the background.
type prefetchWindow struct {
	next, end int
	workers   int
}

// prefetch has the chunks from one up to another loaded in the background.
func (f *fetch) prefetch(from, to int) {
	f.joinSwarm()
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &f.window
	if to = min(to, f.chunkCount()); to > w.end || from > w.next || w.workers == 0 {
		w.next, w.end = from, to
	}
	for w.workers < maxPrefetchers {
		run := f.startLoadingAhead()
		if run.count == 0 {
			return
		}
		w.workers++
		f.prefetchers.Go(func() { f.runPrefetcher(run) })
	}
}

func (f *fetch) runPrefetcher(run chunkRun) {
	for run.count > 0 {
		if err := f.load(f.cfg.Tasks.Context(), run); err != nil {
			f.stopPrefetching() // a reader will meet the failure, and report it
		}
		run = f.nextPrefetch()
	}
}

// nextPrefetch gives a prefetcher its next run or, with an empty one, retires it.
func (f *fetch) nextPrefetch() chunkRun {
	f.mu.Lock()
	defer f.mu.Unlock()
	run := f.startLoadingAhead()
	if run.count == 0 {
		f.window.workers--
	}
	return run
}

// startLoadingAhead marks the window's next absent chunks as loading. It needs f.mu.
func (f *fetch) startLoadingAhead() chunkRun {
	for w := &f.window; w.next < w.end && f.writable; w.next++ {
		if run := f.chunks.startLoading(w.next, f.chunkCount()); run.count > 0 {
			return run
		}
	}
	return chunkRun{}
}

func (f *fetch) stopPrefetching() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.end = 0
}
