package index

import "github.com/blockfs/blockfs/internal/block"

// report tracks how the copies differ from what was last reported to the master.
type report struct {
	before  map[block.VersionID]block.Copy // the reported state of each copy that has changed
	digest  block.Digest                   // of all that has been reported
	changed chan struct{}
}

func newReport() report {
	return report{before: map[block.VersionID]block.Copy{}, changed: make(chan struct{}, 1)}
}

// Changed signals that Changes may have something to return.
func (x *Index) Changed() <-chan struct{} { return x.report.changed }

// Changes returns the copies that have changed since the last report, and the digest of all copies.
func (x *Index) Changes() ([]block.Copy, block.Digest) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var changes []block.Copy
	for id, before := range x.report.before {
		now := x.stateOf(id)
		x.report.digest.Toggle(before)
		x.report.digest.Toggle(now)
		changes = append(changes, now)
	}
	x.report.before = map[block.VersionID]block.Copy{}
	return changes, x.report.digest
}

// All returns every copy and their digest, and counts as a report.
func (x *Index) All() ([]block.Copy, block.Digest) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.report.before, x.report.digest = map[block.VersionID]block.Copy{}, 0
	all := make([]block.Copy, 0, len(x.copies))
	for id := range x.copies {
		now := x.stateOf(id)
		x.report.digest.Toggle(now)
		all = append(all, now)
	}
	return all, x.report.digest
}

// State returns the state of the copy of a version. It has no tiers if there is no copy.
func (x *Index) State(id block.VersionID) block.Copy {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.stateOf(id)
}

func (x *Index) stateOf(id block.VersionID) block.Copy {
	e, ok := x.copies[id]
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
func (x *Index) willChange(ids ...block.VersionID) {
	for _, id := range ids {
		if _, noted := x.report.before[id]; !noted {
			x.report.before[id] = x.stateOf(id)
		}
	}
	select {
	case x.report.changed <- struct{}{}:
	default:
	}
}
