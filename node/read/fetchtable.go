package read

import (
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// fetchTable lets all readers of a version on this node share one fetch.
type fetchTable struct {
	cfg *Config

	mu      sync.Mutex
	fetches map[block.VersionID]sharedFetch
}

type sharedFetch struct {
	fetch *fetch
	users int
}

func newFetchTable(cfg *Config) *fetchTable {
	return &fetchTable{cfg: cfg, fetches: map[block.VersionID]sharedFetch{}}
}

// join returns the fetch of a version, which is new if there was none. The caller must leave it.
func (t *fetchTable) join(v block.Version, rdd block.RDD, hints []block.NodeID) *fetch {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared := t.fetches[v.ID]
	shared.users++
	if shared.fetch == nil {
		shared.fetch = newFetch(t.cfg, v, rdd, hints)
	}
	t.fetches[v.ID] = shared
	return shared.fetch
}

// joinIfInSwarm is join for a fetch that is under way, and that other nodes may read from.
func (t *fetchTable) joinIfInSwarm(id block.VersionID) (*fetch, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared, ok := t.fetches[id]
	if !ok || !shared.fetch.inSwarm.Load() {
		return nil, false
	}
	shared.users++
	t.fetches[id] = shared
	return shared.fetch, true
}

// leave ends one use of a fetch, and with the last use the fetch.
func (t *fetchTable) leave(f *fetch) {
	if t.removeUser(f.version.ID) == 0 {
		f.close()
	}
}

func (t *fetchTable) removeUser(id block.VersionID) (left int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared := t.fetches[id]
	if shared.users--; shared.users == 0 {
		delete(t.fetches, id)
	} else {
		t.fetches[id] = shared
	}
	return shared.users
}
