package write

import (
	"cmp"
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/publish"
)

// ApplyLevel stores a block at a level, or has this node's draft of it published so.
// The context bounds only the wait for another writer.
func (s *Drafts) ApplyLevel(ctx context.Context, set catalog.SetLevel) error {
	return applyLevel(ctx, s.publisher, &s.table, set)
}

func applyLevel(ctx context.Context, publisher *publish.Publisher, drafts *table, set catalog.SetLevel) error {
	for {
		if d := drafts.get(set.Ino); d != nil {
			if err := d.ifStillOpen(ctx, func() error { return d.setLevel(set) }); !errors.Is(err, ErrNoDraft) {
				return err
			}
		}
		view, err := publisher.Master.Names.Lookup(publisher.Life, catalog.Self(set.Ino))
		if err != nil || suits(view.Entry, set) {
			return err
		}
		if err := publisher.ChangeLevel(ctx, set); !errors.Is(err, block.ErrExists) {
			return err
		}
	}
}

// suits reports whether a block's bytes can stay as they are. If its level is not
// its version's, a writer elsewhere is going to publish at that level.
func suits(e *catalog.Entry, set catalog.SetLevel) bool {
	return set.UnlessOwn && e.OwnLevel || e.Level == set.Level && cmp.Or(e.Version.Level, e.Level) == set.Level
}

// setLevel has the draft published at a level. It fails with ErrNoDraft if the draft has
// no claim, and so may never be published. It needs d.mu.
func (d *Draft) setLevel(set catalog.SetLevel) error {
	if !d.claim.Held() {
		return ErrNoDraft
	}
	if set.UnlessOwn && d.options.ownLevel {
		return nil
	}
	if err := d.withdraw(); err != nil {
		return err
	}
	if d.content.Load() == nil { // a put that has the file's turn, and may yet change nothing
		if err := d.startUnmodified(); err != nil {
			return err
		}
	}
	d.options.ownLevel = set.Own
	if d.options.level != set.Level {
		d.content.Load().StopReplicating()
		d.claim.DropAdvice()
		d.options.level, d.options.levelChanged = set.Level, true
	}
	return nil
}

// startUnmodified gives the draft its base's bytes, and its file's time. It needs d.mu.
func (d *Draft) startUnmodified() error {
	view, err := d.publisher.Master.Names.Lookup(d.publisher.Life, catalog.Self(d.file))
	if err != nil {
		return err
	}
	if err := d.startFromBase(d.publisher.Life, publish.Edit{}, noCheck); err != nil {
		return err
	}
	return d.content.Load().SetModified(view.Mtime)
}

// applyLevelLater is for a draft that took on a level, and has ended unpublished. The
// file's old version must then be stored at that level. It needs d.mu.
func (d *Draft) applyLevelLater() {
	set := catalog.SetLevel{Ino: d.file, Level: d.options.level, UnlessOwn: !d.options.ownLevel}
	d.tasks.Go(func() {
		if err := block.IgnoreNotFound(applyLevel(d.publisher.Life, d.publisher, d.table, set)); err != nil {
			d.publisher.Log.Warn("a block is not stored at its level", "block", d.base.entry().Name, "error", err)
		}
	})
}
