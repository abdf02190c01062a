package catalog

// What the journal asks about an operation before it logs or replays it.

// IsKnown reports whether the operation has a change that this program can apply.
// One from a later program is decoded with none.
func (op *Op) IsKnown() bool {
	_, isUnknown := op.change().(unknown)
	return !isUnknown
}

// HasApplied reports whether an operation has already taken effect.
func (c *Catalog) HasApplied(op *Op) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.done.has(op.ID)
}
