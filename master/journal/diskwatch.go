package journal

import (
	"slices"
	"sync"
	"time"
)

// maxDiskCall is how long a call to the disk may take before the disk counts as hung.
const maxDiskCall = 3 * time.Second

// diskWatch times the calls to the journal's disk that are under way.
type diskWatch struct {
	mu    sync.Mutex
	began []time.Time // oldest first
}

func (w *diskWatch) during(call func() error) error {
	w.mu.Lock()
	now := time.Now()
	w.began = append(w.began, now)
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		i := slices.Index(w.began, now)
		w.began = slices.Delete(w.began, i, i+1)
	}()
	return call()
}

func (w *diskWatch) isHung() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.began) > 0 && time.Since(w.began[0]) > maxDiskCall
}
