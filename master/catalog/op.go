package catalog

import "github.com/blockfs/blockfs/internal/block"

// Op is one change to the catalog. Exactly one of its pointers is set.
type Op struct {
	// ID makes an operation safe to send again: it takes effect at most once.
	// The master's own operations are idempotent, and have none.
	ID   uint64 `msgpack:",omitempty"`
	Time int64

	Start       *Start       `msgpack:",omitempty"`
	Forget      *Forget      `msgpack:",omitempty"`
	Create      *Create      `msgpack:",omitempty"`
	Remove      *Remove      `msgpack:",omitempty"`
	RemoveGroup *RemoveGroup `msgpack:",omitempty"`
	Rename      *Rename      `msgpack:",omitempty"`
	SetAttr     *SetAttr     `msgpack:",omitempty"`
	SetXattr    *SetXattr    `msgpack:",omitempty"`
	SetLevel    *SetLevel    `msgpack:",omitempty"`
	SetPin      *SetPin      `msgpack:",omitempty"`
	SetTTL      *SetTTL      `msgpack:",omitempty"`
	Prepare     *Prepare     `msgpack:",omitempty"`
	Settle      *Settle      `msgpack:",omitempty"`
	MarkSynced  *MarkSynced  `msgpack:",omitempty"`
	MarkAbsent  *MarkAbsent  `msgpack:",omitempty"`
	MarkDraft   *MarkDraft   `msgpack:",omitempty"`
	ConfirmSync *ConfirmSync `msgpack:",omitempty"`
	Revert      *Revert      `msgpack:",omitempty"`
}

// Result is what an operation did.
type Result struct {
	Err     error
	Dropped []block.VersionID // versions that no file has any more
	Run     uint64            // for Start
}

type change interface {
	touches() []Key
	// apply checks everything before it changes anything.
	apply(s *state, now int64, result *Result) error
}

func (op *Op) change() change {
	switch {
	case op.Start != nil:
		return op.Start
	case op.Forget != nil:
		return op.Forget
	case op.Create != nil:
		return op.Create
	case op.Remove != nil:
		return op.Remove
	case op.RemoveGroup != nil:
		return op.RemoveGroup
	case op.Rename != nil:
		return op.Rename
	case op.SetAttr != nil:
		return op.SetAttr
	case op.SetXattr != nil:
		return op.SetXattr
	case op.SetLevel != nil:
		return op.SetLevel
	case op.SetPin != nil:
		return op.SetPin
	case op.SetTTL != nil:
		return op.SetTTL
	case op.Prepare != nil:
		return op.Prepare
	case op.Settle != nil:
		return op.Settle
	case op.MarkSynced != nil:
		return op.MarkSynced
	case op.MarkAbsent != nil:
		return op.MarkAbsent
	case op.MarkDraft != nil:
		return op.MarkDraft
	case op.ConfirmSync != nil:
		return op.ConfirmSync
	case op.Revert != nil:
		return op.Revert
	default:
		return unknown{}
	}
}

// Touches lists the keys of all that the operation may change. The first is
// where its outcome is found.
func (op *Op) Touches() []Key { return op.change().touches() }

// Foresee returns the error of an operation that is plainly going to fail, which
// saves revoking its names. It does not find every such error.
func (c *Catalog) Foresee(op *Op) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.done.has(op.ID) {
		return nil
	}
	if op.Create != nil && c.get(op.Create.At) != nil {
		return block.ErrExists
	}
	if op.Remove != nil {
		if e := c.get(op.Remove.At); e != nil {
			return checkRemovable(e, op.Remove.Dir)
		}
	}
	return nil
}

// Apply carries out an operation, wholly or not at all.
func (c *Catalog) Apply(op *Op) Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	var result Result
	if result.Err = op.Check(); result.Err != nil || c.done.has(op.ID) {
		return result
	}
	if result.Err = op.change().apply(&c.state, op.Time, &result); result.Err != nil {
		return result
	}
	for _, id := range result.Dropped {
		delete(c.versions, id)
	}
	c.changes++
	if op.ID != 0 {
		c.done.add(op.ID)
	}
	return result
}

type unknown struct{}

func (unknown) touches() []Key { return nil }

func (unknown) apply(*state, int64, *Result) error {
	return block.ErrInvalid.Errorf("unknown catalog operation")
}
