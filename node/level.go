package node

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// Level returns the level in force for a block, or for new blocks in a directory.
func (n *Node) Level(ctx context.Context, e *catalog.Entry) (block.Level, error) {
	if e.IsFile() {
		return e.Level, nil
	}
	return n.inheritedLevel(ctx, e.Ino)
}

func (n *Node) inheritedLevel(ctx context.Context, dir block.Ino) (block.Level, error) {
	return catalog.InheritedLevel(dir, n.entries(ctx))
}

// SetLevel gives an entry a level of its own or, with 0, takes that away. A
// stored block has been moved and copied to suit when it returns.
func (n *Node) SetLevel(ctx context.Context, e *catalog.Entry, level block.Level) (err error) {
	set := catalog.SetLevel{Ino: e.Ino, Level: level, Own: level != 0}
	if !e.IsFile() {
		_, err = n.master.Change(ctx, catalog.Op{SetLevel: &set})
		return err
	}
	if !set.Own {
		if set.Level, err = n.inheritedLevel(ctx, e.Parent); err != nil {
			return err
		}
	}
	return n.relevel(ctx, set)
}

// relevel records a block's level once its bytes suit that. It then looks again, since
// a move or another caller may have stored them otherwise meanwhile.
func (n *Node) relevel(ctx context.Context, set catalog.SetLevel) error {
	if err := n.conform(ctx, set); err != nil {
		return err
	}
	if _, err := n.master.Change(ctx, catalog.Op{SetLevel: &set}); err != nil {
		return err
	}
	set.UnlessOwn = !set.Own
	return n.conform(ctx, set)
}

// inherit gives a block that has just moved the level of its new directory. The
// move stands in any case, and does not wait for a writer.
func (n *Node) inherit(at catalog.Key) {
	view, err := n.master.Lookup(n.tasks.Context(), at)
	if err != nil || !view.IsFile() || view.OwnLevel {
		return
	}
	level, err := n.inheritedLevel(n.tasks.Context(), at.Dir)
	if err == nil && level != view.Level {
		err = n.relevel(impatient(), catalog.SetLevel{Ino: view.Ino, Level: level, UnlessOwn: true})
	}
	if block.IgnoreNotFound(err) != nil {
		n.log.Warn("a moved block keeps its old level", "block", at.Name, "error", err)
	}
}

// conform stores a block at a level, or has this node's draft of it stored so.
// The context bounds only the wait for another writer.
func (n *Node) conform(ctx context.Context, set catalog.SetLevel) error {
	for {
		if d := n.draftOf(set.Ino); d != nil {
			if done, err := d.setLevel(ctx, set); done || err != nil {
				return err
			}
		}
		view, err := n.master.Lookup(n.tasks.Context(), catalog.Self(set.Ino))
		if err != nil || suits(view.Entry, set) {
			return err
		}
		if err := n.newDraft(view.Entry, true).putAgain(ctx, set); !errors.Is(err, block.ErrExists) {
			return err
		}
	}
}

// suits reports whether a block's bytes can stay as they are. If its level is not
// its version's, a writer elsewhere is going to publish at that level.
func suits(e *catalog.Entry, set catalog.SetLevel) bool {
	return set.UnlessOwn && e.OwnLevel || e.Level == set.Level && cmp.Or(e.Version.Level, e.Level) == set.Level
}

// setLevel reports whether the draft has dealt with the request.
func (d *draft) setLevel(ctx context.Context, set catalog.SetLevel) (bool, error) {
	if err := d.lockOpen(ctx); err != nil {
		return false, err
	}
	defer d.mu.Unlock()
	if d.ended || d.claim.ID == 0 {
		return false, nil
	}
	if set.UnlessOwn && d.ownLevel {
		return true, nil
	}
	if err := d.withdraw(); err != nil {
		return false, err
	}
	if d.copy.Load() == nil { // a put that holds the lock, and may yet change nothing
		if err := d.startUnmodified(); err != nil {
			return false, err
		}
	}
	if d.ownLevel = set.Own; d.level != set.Level {
		d.cancelTransfers()
		d.level, d.releveled, d.peers = set.Level, true, nil
	}
	return true, nil
}

// startUnmodified gives a draft its base's bytes, and its file's time. It needs d.mu.
func (d *draft) startUnmodified() error {
	view, err := d.node.master.Lookup(d.node.tasks.Context(), catalog.Self(d.file))
	if err != nil {
		return err
	}
	if err := d.startFromBase(d.node.tasks.Context(), edit{}); err != nil {
		return err
	}
	d.changed.Store(math.MinInt64)
	return d.copy.Load().SetModified(view.Mtime)
}

// putAgain publishes a file's bytes as a new version at another level. It fails
// with block.ErrExists if a rewrite, or a level that it must yield to, gets there first.
func (d *draft) putAgain(ctx context.Context, set catalog.SetLevel) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.end()
	view, err := d.takeClaim(ctx, true)
	if err != nil || view.Version.ID == 0 {
		return err
	}
	d.level, d.inherits, d.peers = set.Level, set.UnlessOwn, nil
	if d.sameBytes = true; set.Level.Disk() {
		d.makeDurable() // the version that it replaces may have been on disk for long
	}
	if err := d.startUnmodified(); err != nil {
		return err
	}
	base := d.entry.Load()
	d.onlyOver = &base.Version.ID
	if err := d.prepare(); err != nil {
		d.failure = err // the old version is safer than one short of replicas
		return err
	}
	return nil
}

// moveToLevel makes another copy to seal in place of the draft's own, if its level
// wants the bytes compressed or in the other tier.
func (d *draft) moveToLevel(p *pending) error {
	own := p.sealed
	size, _, err := own.Stat()
	if err != nil {
		return err
	}
	var moved *store.Draft
	if d.packs() {
		if moved, err = d.node.pack(own, size, d.spec()); moved != nil {
			p.sealed, p.version.Unpacked = moved, size
		}
	}
	if err != nil || moved == nil && own.SetLevel(d.level) {
		return err
	}
	if err := own.StepAside(); err != nil || moved != nil {
		return err
	}
	if moved, err = d.node.store.Copy(own.File(), d.spec()); err == nil {
		p.sealed = moved
	}
	return err
}
