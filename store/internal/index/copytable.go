package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
)

// copyTable has the listed copies, and tracks how they differ from what was last reported
// to the master. It knows nothing of budgets, and has no lock of its own.
type copyTable struct {
	entries   map[block.VersionID]entry // only add and remove may change its keys
	untrimmed map[block.VersionID]int64 // the sizes of the copies that are shorter than their files

	reported map[block.VersionID]block.Copy // the reported state of each copy that has changed since
	digest   block.Digest                   // of all that has been reported
	changed  chan struct{}
}

func newCopyTable() copyTable {
	return copyTable{
		entries:   map[block.VersionID]entry{},
		untrimmed: map[block.VersionID]int64{},
		reported:  map[block.VersionID]block.Copy{},
		changed:   make(chan struct{}, 1),
	}
}

// expect sizes an empty table for so many copies, so that it need not grow step by step.
func (t *copyTable) expect(copies int) {
	if len(t.entries)+len(t.reported) == 0 {
		t.entries = make(map[block.VersionID]entry, copies)
		t.reported = make(map[block.VersionID]block.Copy, copies)
	}
}

// add lists a copy of a version that has none.
func (t *copyTable) add(id block.VersionID, e entry) {
	t.willChange(id)
	t.entries[id] = e
	e.file.versions.add(id)
}

// remove unlists a copy, and returns its file.
func (t *copyTable) remove(id block.VersionID) *File {
	t.willChange(id)
	f := t.entries[id].file
	delete(t.entries, id)
	delete(t.untrimmed, id)
	f.versions.remove(id)
	return f
}

// has reports whether the listed copy of a version is in this file.
func (t *copyTable) has(id block.VersionID, f *File) bool { return t.entries[id].file == f }

// draftClosed records that a listed copy can no longer be unsealed.
func (t *copyTable) draftClosed(id block.VersionID) {
	e := t.entries[id]
	e.draftOpen = false
	t.entries[id] = e
}

func (t *copyTable) stateOf(id block.VersionID) block.Copy {
	e, ok := t.entries[id]
	if !ok {
		return block.Copy{Version: id}
	}
	state := block.Copy{Version: id, Tiers: e.file.volume.tier, Role: e.file.role, Pinned: e.file.pinned}
	if e.file.resident {
		state.Tiers |= block.Memory
	}
	return state
}

// willChange must come before any change to the state of these copies.
func (t *copyTable) willChange(ids ...block.VersionID) {
	for _, id := range ids {
		if _, noted := t.reported[id]; !noted {
			t.reported[id] = t.stateOf(id)
		}
	}
	task.Offer(t.changed, struct{}{})
}

func (t *copyTable) reportChanges() (changes []block.Copy, _ block.Digest) {
	for id, before := range t.reported {
		now := t.stateOf(id)
		t.digest.Toggle(before)
		t.digest.Toggle(now)
		changes = append(changes, now)
	}
	t.reported = map[block.VersionID]block.Copy{}
	return changes, t.digest
}

func (t *copyTable) reportAll() ([]block.Copy, block.Digest) {
	t.reported, t.digest = map[block.VersionID]block.Copy{}, 0
	all := make([]block.Copy, 0, len(t.entries))
	for id := range t.entries {
		now := t.stateOf(id)
		t.digest.Toggle(now)
		all = append(all, now)
	}
	return all, t.digest
}
