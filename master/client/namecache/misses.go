package namecache

import "github.com/blockfs/blockfs/internal/block"

// calmLookups is how many lookups must pass with no sign of another node's change in a
// directory before the cache wants to know which names it lacks.
const calmLookups = 16

// Listing is what a listing is to be cached for.
type Listing uint8

const (
	// NoListing is none at all.
	NoListing Listing = iota
	// PresentOnly is for the entries. Other nodes can then add names without a revocation.
	PresentOnly
	// FullListing is also for knowing that no other name exists.
	FullListing
)

// misses counts the lookups in a directory that had to ask the leader.
type misses struct {
	found, absent int
	untilCalm     int
}

// noteOthersChange records a sign that another node is adding or removing names.
func (m *misses) noteOthersChange() { m.absent, m.untilCalm = 0, calmLookups }

// NoteMiss records that the leader had to be asked for a name in a directory.
func (c *Cache) NoteMiss(dir block.Ino, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.dirs[dir]
	if d == nil {
		return
	}
	if found {
		d.misses.found++
	} else {
		d.misses.absent++
	}
	d.misses.untilCalm = max(d.misses.untilCalm-1, 0)
	if self := c.itemOf(dir); self.entry == nil || self.isBusy() {
		d.misses.noteOthersChange()
	}
}

// WorthListing returns the listing that would have cost no more than the lookups that it would
// have saved, if there is one. It then starts to count those again.
func (c *Cache) WorthListing(dir block.Ino) Listing {
	const maxEntries = maxWeight / 1024
	c.mu.Lock()
	defer c.mu.Unlock()
	self, d := c.itemOf(dir), c.dirs[dir]
	if self.entry == nil || self.entry.Children > maxEntries || d != nil && d.isListed() || c.lease.hasEnded() {
		return NoListing
	}
	m := new(misses)
	if d != nil {
		m = &d.misses
	}
	switch cost := int(self.entry.Children) / entriesPerLookup; {
	case m.untilCalm == 0 && !self.isBusy() && m.found+m.absent >= cost:
		m.found, m.absent = 0, 0
		return FullListing
	case m.found > cost:
		m.found = 0
		return PresentOnly
	}
	return NoListing
}
