package write

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/store"
)

// A checkpoint publishes a draft that is still open.

// checkpointBackoff keeps the repeated copying of a draft to a tenth of the time.
const checkpointBackoff = 10

// checkpointSchedule paces the checkpoints that copy a whole draft.
type checkpointSchedule struct {
	notBefore time.Time
	waiting   bool // a checkpoint is waiting for that time
}

// checkpointAppends follows the close of a writer whose draft others still have open.
// If those only append, they may overlap for ever, and what has been closed must not
// wait for that to end. It needs d.mu.
func (d *Draft) checkpointAppends() error {
	if !d.isRecoverable() || d.failure != nil || !d.writers.all(func(w *Writer) bool { return w.access.Append }) {
		return nil
	}
	if !d.passthrough.Load() {
		return d.publishAndRestart()
	}

	// The kernel goes on writing the content's file, so only a copy of that can be published.
	schedule, began := &d.writers.checkpoints, time.Now()
	if began.Before(schedule.notBefore) {
		if !schedule.waiting {
			schedule.waiting = true
			time.AfterFunc(schedule.notBefore.Sub(began), func() { d.tasks.Go(d.checkpointLate) })
		}
		return nil
	}
	defer func() { schedule.notBefore = began.Add(checkpointBackoff * time.Since(began)) }()
	view, err := d.publisher.Master.Names.Lookup(d.publisher.Life, catalog.Self(d.file))
	if err != nil {
		return block.IgnoreNotFound(err)
	}
	return d.publishCopy(d.publisher.Life, view.Entry)
}

func (d *Draft) checkpointLate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writers.checkpoints.waiting = false
	if err := d.checkpointAppends(); err != nil {
		d.publisher.Log.Warn("cannot publish what has been appended to an open file", "block", d.base.entry().Name, "error", err)
	}
}

// publishAndRestart makes the draft an unchanged one, of the version that it has
// just become. That gives other nodes their turn at the file. It needs d.mu.
func (d *Draft) publishAndRestart() error {
	if d.pending == nil {
		if err := d.prepare(); d.pending == nil {
			return err
		}
	}
	if d.pending.Status == publish.Unconfirmed {
		return d.withdraw()
	}
	entry := vfs.WithVersion(d.base.entry(), d.pending.Version, d.pending.Modified)
	entry.BytesID = entry.Version.ID
	base, err := d.publisher.Versions.OpenVersion(d.publisher.Life, proto.View{Entry: entry})
	if err != nil {
		return d.withdraw()
	}

	d.endClaim()
	d.base.set(base)
	d.takeContent().Close()
	d.claim, d.options = d.publisher.NewClaim(d.file), options{level: d.options.level}
	for w := range d.writers.open {
		w.wrote = false
	}
	d.state.on(restarted)
	return nil
}

// publishCopy publishes the draft's bytes as they are now, and leaves the draft open. It needs d.mu.
func (d *Draft) publishCopy(ctx context.Context, over *catalog.Entry) error {
	if err := d.withdraw(); err != nil {
		return err
	}
	content := d.content.Load()
	version, err := d.publisher.Republish(ctx, publish.Republication{
		Over: over, Mode: publish.Shared, Fsynced: d.options.fsynced || d.claim.FileSynced(),
		Create: func(spec store.Spec) (*store.Writer, error) {
			return d.publisher.Store.Copy(content.Copy().File(), spec)
		},
	})
	if err == nil {
		publish.Rebase(&d.claim, content, version.ID)
	}
	return publish.IgnoreOvertaken(err)
}

// CheckpointBeforeRename serves programs that replace a file by write, fsync and
// rename, and only then close it. Other nodes would see neither the old bytes nor the
// new in between, so what has been synced is published first.
func (s *Drafts) CheckpointBeforeRename(ctx context.Context, rename catalog.Rename) error {
	if s.table.fsynced.Load() == 0 || rename.NoReplace {
		return nil
	}
	names := s.publisher.Master.Names
	if _, err := names.Lookup(ctx, rename.To); err != nil {
		return block.IgnoreNotFound(err)
	}
	view, err := names.Lookup(ctx, rename.From)
	if err != nil || view.Version.ID != 0 {
		return block.IgnoreNotFound(err)
	}
	d := s.table.get(view.Ino)
	if d == nil || d.kind != ordinary {
		return nil
	}
	return ignoreNoDraft(d.ifStillOpen(ctx, func() error {
		if d.content.Load() == nil || !d.options.fsynced {
			return nil
		}
		return d.publishCopy(ctx, view.Entry)
	}))
}

func ignoreNoDraft(err error) error {
	if errors.Is(err, ErrNoDraft) {
		return nil
	}
	return err
}
