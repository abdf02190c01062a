package catalog

// Op is one operation of a transaction. Exactly one of its pointers is set.
type Op struct {
	// Operations on names.
	Create      *Create      `msgpack:",omitempty"`
	Link        *Link        `msgpack:",omitempty"`
	Remove      *Remove      `msgpack:",omitempty"`
	RemoveGroup *RemoveGroup `msgpack:",omitempty"`
	Rename      *Rename      `msgpack:",omitempty"`

	// Operations on an inode's attributes.
	SetAttr      *SetAttr      `msgpack:",omitempty"`
	SetXattr     *SetXattr     `msgpack:",omitempty"`
	SetLevel     *SetLevel     `msgpack:",omitempty"`
	SetPin       *SetPin       `msgpack:",omitempty"`
	SetTTL       *SetTTL       `msgpack:",omitempty"`
	SetAtomicity *SetAtomicity `msgpack:",omitempty"`

	// Operations on an inode's versions.
	Prepare     *Prepare     `msgpack:",omitempty"`
	Resolve     *Resolve     `msgpack:",omitempty"`
	MarkSynced  *MarkSynced  `msgpack:",omitempty"`
	MarkDraft   *MarkDraft   `msgpack:",omitempty"`
	MarkClosed  *MarkClosed  `msgpack:",omitempty"`
	ConfirmSync *ConfirmSync `msgpack:",omitempty"`
	Revert      *Revert      `msgpack:",omitempty"`

	// Operations on the list of nodes.
	Start      *Start      `msgpack:",omitempty"`
	Forget     *Forget     `msgpack:",omitempty"`
	MarkAbsent *MarkAbsent `msgpack:",omitempty"`
}

// action is what each kind of operation implements.
type action interface {
	touches() []Key
	// apply checks everything before it changes anything. It reports the versions that
	// it drops in the result, and the caller removes those from the versionTable.
	apply(s *state, now int64, result *Result) error
}

// action returns the one pointer that is set, or nil if there is none or several.
func (op *Op) action() action {
	var only action
	set := 0
	consider := func(isSet bool, candidate action) {
		if isSet {
			only = candidate
			set++
		}
	}
	consider(op.Create != nil, op.Create)
	consider(op.Link != nil, op.Link)
	consider(op.Remove != nil, op.Remove)
	consider(op.RemoveGroup != nil, op.RemoveGroup)
	consider(op.Rename != nil, op.Rename)
	consider(op.SetAttr != nil, op.SetAttr)
	consider(op.SetXattr != nil, op.SetXattr)
	consider(op.SetLevel != nil, op.SetLevel)
	consider(op.SetPin != nil, op.SetPin)
	consider(op.SetTTL != nil, op.SetTTL)
	consider(op.SetAtomicity != nil, op.SetAtomicity)
	consider(op.Prepare != nil, op.Prepare)
	consider(op.Resolve != nil, op.Resolve)
	consider(op.MarkSynced != nil, op.MarkSynced)
	consider(op.MarkDraft != nil, op.MarkDraft)
	consider(op.MarkClosed != nil, op.MarkClosed)
	consider(op.ConfirmSync != nil, op.ConfirmSync)
	consider(op.Revert != nil, op.Revert)
	consider(op.Start != nil, op.Start)
	consider(op.Forget != nil, op.Forget)
	consider(op.MarkAbsent != nil, op.MarkAbsent)
	if set != 1 {
		return nil
	}
	return only
}

// Touches lists the keys of all that the operation may change. A lookup of the
// first finds its outcome.
func (op *Op) Touches() []Key {
	action := op.action()
	if action == nil {
		return nil
	}
	keys := action.touches()
	for _, file := range op.Linked() {
		keys = append(keys, Self(file))
	}
	return keys
}

// canWait is false for what must work on a full disk: starting a node, and removing,
// shrinking or closing a file, even one whose create was deferred until then.
func (op *Op) canWait() bool {
	switch action := op.action().(type) {
	case *Create:
		return !action.Deferred
	case *Link, *Rename, *SetXattr, *SetLevel, *SetPin, *SetTTL, *SetAtomicity:
		return true
	case *SetAttr: // a truncation sets only the mtime, or drops privileges
		return action.Permissions != nil || action.UID != nil || action.GID != nil || action.Atime != nil
	}
	return false
}
