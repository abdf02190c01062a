package catalog

// What the journal asks about an operation before it logs or replays it.

// IsKnown reports whether the operation has a change that this program can apply.
// One from a later program is decoded with none.
func (op *Op) IsKnown() bool {
	_, isUnknown := op.change().(unknown)
	return !isUnknown
}

// CanWait reports whether an operation may be refused while the journal is short of
// room. Starting a node, removing a file, and shrinking or closing one must all work.
func (op *Op) CanWait() bool {
	switch change := op.change().(type) {
	case *Create, *Rename, *SetXattr, *SetLevel, *SetPin, *SetTTL:
		return true
	case *SetAttr: // a truncation sets only the mtime, or drops privileges
		return change.Permissions != nil || change.UID != nil || change.GID != nil || change.Atime != nil
	}
	return false
}
