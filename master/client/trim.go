package client

import (
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// trimmer is a node's Holdings, less the replicas that it is deleting because a
// master found them to be extra. The master of a later epoch must not count on
// those, and a registration must not wait for the disk to delete them.
type trimmer struct {
	Holdings

	mu       sync.Mutex
	deleting map[block.VersionID]int        // how many trims are at work on each
	hidden   map[block.VersionID]block.Copy // in the store's digest, but not in the master's
}

func newTrimmer(store Holdings) *trimmer {
	return &trimmer{Holdings: store, deleting: map[block.VersionID]int{}}
}

// trim drops replicas, and keeps them out of full reports meanwhile. It does nothing
// unless wanted, which it asks once they are hidden.
func (t *trimmer) trim(ids []block.VersionID, wanted func() bool) bool {
	t.count(ids, 1)
	defer t.count(ids, -1)
	if !wanted() {
		return false
	}
	t.Drop(ids...)
	return true
}

func (t *trimmer) count(ids []block.VersionID, by int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		if t.deleting[id] += by; t.deleting[id] == 0 {
			delete(t.deleting, id)
		}
	}
}

// All implements Holdings.
func (t *trimmer) All() ([]block.Copy, block.Digest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	copies, digest := t.Holdings.All()
	t.hidden = map[block.VersionID]block.Copy{}
	copies = slices.DeleteFunc(copies, func(c block.Copy) bool {
		if t.deleting[c.Version] == 0 {
			return false
		}
		t.hidden[c.Version] = c
		digest.Toggle(c)
		return true
	})
	return copies, digest
}

// Changes implements Holdings. A hidden copy that has outlasted its trim is one of them.
func (t *trimmer) Changes() ([]block.Copy, block.Digest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes, digest := t.Holdings.Changes()
	changes = slices.DeleteFunc(changes, func(c block.Copy) bool {
		_, hidden := t.hidden[c.Version]
		if hidden {
			t.hidden[c.Version] = c
		}
		return hidden
	})
	for id, c := range t.hidden {
		if t.deleting[id] > 0 {
			digest.Toggle(c)
		} else {
			changes = append(changes, c)
			delete(t.hidden, id)
		}
	}
	return changes, digest
}

// trim drops extra replicas, but only in the epoch in which the master counted
// them. The master of a later one may be counting on them.
func (c *Client) trim(req proto.InEpoch[[]block.VersionID]) (proto.None, error) {
	sameEpoch := func() bool {
		l, _ := c.current()
		return l != nil && l.epoch == req.Epoch
	}
	if !c.trimmer.trim(req.Body, sameEpoch) {
		return proto.None{}, block.ErrUnregistered
	}
	_, err := c.freshBeat()
	return proto.None{}, err
}
