package write

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
)

// table lists a node's drafts by file.
type table struct {
	// retired counts the contents that have been published or dropped. By it a lookup can
	// tell that a draft has gone while it was asking the master.
	retired atomic.Uint64
	fsynced atomic.Int64 // how many drafts have options.fsynced

	mu     sync.Mutex
	drafts map[block.Ino]*Draft
}

// get returns nil if the file has no draft.
func (t *table) get(file block.Ino) *Draft {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.drafts[file]
}

func (t *table) set(d *Draft) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drafts[d.file] = d
}

// replace lists a draft in place of one that get has returned, or nil. It reports false
// if the file has another by now.
func (t *table) replace(old, d *Draft) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.drafts[d.file] != old {
		return false
	}
	t.drafts[d.file] = d
	return true
}

// remove does nothing if the file has another draft by now.
func (t *table) remove(d *Draft) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.drafts[d.file] == d {
		delete(t.drafts, d.file)
	}
}

// noteEnd follows the end of a draft's options.
func (t *table) noteEnd(o options) {
	if o.fsynced {
		t.fsynced.Add(-1)
	}
}

func (t *table) all() []*Draft {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.drafts))
}
