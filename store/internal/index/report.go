package index

import "github.com/blockfs/blockfs/internal/block"

// Changed signals that Changes may have something to return.
func (x *Index) Changed() <-chan struct{} { return x.copies.changed }

// Changes returns the copies that have changed since the last report, and the digest of all copies.
func (x *Index) Changes() ([]block.Copy, block.Digest) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.copies.reportChanges()
}

// All returns every copy and their digest, and counts as a report.
func (x *Index) All() ([]block.Copy, block.Digest) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.copies.reportAll()
}

// State returns the state of the copy of a version. It has no tiers if there is no copy.
func (x *Index) State(id block.VersionID) block.Copy {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.copies.stateOf(id)
}
