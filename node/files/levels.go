package files

import (
	"context"
	"log/slog"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// levels changes the storage levels of blocks and directories.
type levels struct {
	life    context.Context
	catalog *client.Names
	drafts  *write.Drafts
	log     *slog.Logger
}

// inherited returns the level of new blocks in a directory.
func (l *levels) inherited(ctx context.Context, dir block.Ino) (block.Level, error) {
	return catalog.InheritedLevel(dir, vfs.Entries(ctx, l.catalog))
}

func (l *levels) set(ctx context.Context, e *catalog.Entry, level block.Level) (err error) {
	set := catalog.SetLevel{Ino: e.Ino, Level: level, Own: level != 0}
	if !e.IsFile() {
		_, err = l.catalog.Change(ctx, catalog.Op{SetLevel: &set})
		return err
	}
	if !set.Own && e.IsLinked() { // it has no one directory to inherit from
		set.Level = e.Level
	} else if !set.Own {
		if set.Level, err = l.inherited(ctx, e.Parent); err != nil {
			return err
		}
	}
	return l.setOnBlock(ctx, set)
}

// setOnBlock records a block's level once its bytes suit that. It then looks again, since
// a move or another caller may have stored them otherwise meanwhile.
func (l *levels) setOnBlock(ctx context.Context, set catalog.SetLevel) error {
	if err := l.drafts.ApplyLevel(ctx, set); err != nil {
		return err
	}
	if _, err := l.catalog.Change(ctx, catalog.Op{SetLevel: &set}); err != nil {
		return err
	}
	set.UnlessOwn = !set.Own
	return l.drafts.ApplyLevel(ctx, set)
}

// inherit gives a block that has just moved the level of its new directory. The
// move stands in any case, and does not wait for a writer.
func (l *levels) inherit(at catalog.Key) {
	view, err := l.catalog.Lookup(l.life, at)
	if err != nil || !view.IsFile() || view.OwnLevel || view.IsLinked() {
		return
	}
	level, err := l.inherited(l.life, at.Dir)
	if err == nil && level != view.Level {
		// A context bounds only waits for other writers, so one that has ended forbids those.
		noWait, cancel := context.WithCancel(context.Background())
		cancel()
		err = l.setOnBlock(noWait, catalog.SetLevel{Ino: view.Ino, Level: level, UnlessOwn: true})
	}
	if block.IgnoreNotFound(err) != nil {
		l.log.Warn("a moved block keeps its old level", "block", at.Name, "error", err)
	}
}
