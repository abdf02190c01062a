package node

import (
	"context"
	"math"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// edit is a change to a draft's bytes.
type edit struct {
	from  int64        // no byte before this changes
	cuts  bool         // and none from there on stays
	check func() error // if set, may refuse a first change once the draft has its turn
	apply func(*store.Draft) error
}

func truncation(size int64) edit {
	return edit{from: size, cuts: true, apply: func(copied *store.Draft) error { return copied.Truncate(size) }}
}

func (e edit) empties() bool { return e.cuts && e.from == 0 }

// change makes an edit, giving the draft its copy first if need be. It needs d.mu.
func (d *draft) change(ctx context.Context, e edit) error {
	if d.failure != nil {
		return d.failure
	}
	d.goesOn()
	err := d.withdraw()
	if err != nil {
		return err
	}
	d.refused.Store(false)
	switch unchanged := d.copy.Load() == nil; {
	case unchanged && e.empties():
		err = d.startEmpty(ctx)
	case unchanged:
		err = d.startFromBase(ctx, e)
		defer d.keep() // after the edit, which may move the draft to a file of its own
	case e.empties() && d.hollow > 0:
		d.hollow = 0
		defer d.keep()
	case e.from < d.hollow:
		err = d.fillHollow(ctx)
	}
	if err == nil {
		err = d.node.copies.WithRoom(func() error { return e.apply(d.copy.Load()) })
		d.changed.Store(time.Now().UnixNano())
	}
	if kind := block.KindOf(err); err != nil && d.allOrNothing() && (kind == block.ErrNoSpace || kind == block.ErrIO) {
		d.failure = err
	}
	return err
}

// allOrNothing reports whether a failed write dooms the draft. Whoever ignores the
// error must not leave half a put, or cost a cache its entry.
func (d *draft) allOrNothing() bool { return d.put || !d.level.Disk() }

func (d *draft) setModified(modified int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if copied := d.copy.Load(); copied != nil {
		d.changed.Store(math.MinInt64)
		return copied.SetModified(modified)
	}
	return nil
}
