// Package recovery publishes the drafts that the store has kept: those that were open
// when the node last stopped, and those whose last close failed. A draft that cannot
// become its file's version is set aside and reported. It is deleted only if it is
// empty, or a replica of the file has its bytes.
//
// A Recovery has no lock: one goroutine uses it at a time.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/store"
)

const (
	// Interval is how often Run should be called. Kept drafts also turn up while the
	// node runs: when a disk comes back, and when a last close fails.
	Interval = time.Second
	// After a failure a draft is tried again after a pause that doubles.
	firstPause, longestPause = time.Second, 30 * time.Second
	// lockedBackoff keeps the rereading of a draft whose file is busy to a tenth of the time.
	lockedBackoff = 10
)

// OpenDrafts knows the drafts that programs have open on this node now.
type OpenDrafts interface {
	HasSyncedDraft(file block.Ino) bool
}

// Recovery works through a node's kept drafts.
type Recovery struct {
	publisher *publish.Publisher
	store     *store.Store
	names     publish.Names
	open      OpenDrafts

	retries map[store.KeptDraft]retry
	// copied has the version last published from each draft that is still in use. The kernel
	// goes on serving a passthrough writer whose node has gone, so only a copy can be published.
	copied map[store.KeptDraft]block.Version
}

type retry struct {
	due   time.Time
	pause time.Duration
}

// New returns a Recovery that has not run yet.
func New(publisher *publish.Publisher, open OpenDrafts) *Recovery {
	return &Recovery{
		publisher: publisher, store: publisher.Store, names: publisher.Master.Names, open: open,
		retries: map[store.KeptDraft]retry{}, copied: map[store.KeptDraft]block.Version{},
	}
}

// Run tries each kept draft that is due. It takes the newest files first, so that a
// database's journal is back before the database.
func (r *Recovery) Run(ctx context.Context) {
	all := r.store.KeptDrafts()
	slices.SortFunc(all, func(a, b store.KeptDraft) int {
		return cmp.Or(cmp.Compare(b.File, a.File), cmp.Compare(b.Version, a.Version))
	})
	maps.DeleteFunc(r.retries, func(kept store.KeptDraft, _ retry) bool { return !slices.Contains(all, kept) })
	for _, kept := range all {
		began := time.Now()
		if ctx.Err() != nil || began.Before(r.retries[kept].due) {
			continue
		}
		if err := r.recover(ctx, kept); errors.Is(err, block.ErrLocked) { // another writer has the file, and its close decides
			r.retries[kept] = retry{due: began.Add(lockedBackoff * time.Since(began))}
		} else if err != nil {
			pause := min(max(2*r.retries[kept].pause, firstPause), longestPause)
			r.retries[kept] = retry{time.Now().Add(pause), pause}
			r.publisher.Log.Error("cannot publish a file that was left open; trying again", "ino", kept.File, "error", err)
		}
	}
}

// recover decides what becomes of one kept draft.
func (r *Recovery) recover(ctx context.Context, kept store.KeptDraft) error {
	state, err := kept.State()
	if errors.Is(err, block.ErrNotFound) {
		return r.delete(ctx, kept)
	} else if err != nil {
		return err
	}
	if copied, ok := r.copied[kept]; ok && state.InUse {
		return nil // it is published again once its writer has closed it
	} else if ok && copied.Size == state.Size {
		if same, _ := kept.StartsWith(copied); same {
			return r.delete(ctx, kept)
		}
	}

	view, err := r.findFile(ctx, kept)
	switch {
	case errors.Is(err, block.ErrExists):
		return r.setAside(ctx, kept, state, kept.New.Name, "its name has been taken")
	case errors.Is(err, block.ErrNotFound):
		return r.setAside(ctx, kept, state, kept.New.Name, "it has been removed, or was never made")
	case err != nil:
		return err
	}
	startsWithVersion, err := kept.StartsWith(view.Version)
	if err != nil {
		return err
	}
	isVersion := startsWithVersion && state.Size == view.Version.Size
	if isVersion && state.Size > 0 { // the draft may be the last good copy of those bytes
		if isVersion, err = r.hasGoodCopy(ctx, view.Entry); err != nil {
			return err
		}
	}
	wasPublished := kept.Version != 0 && view.BytesID == kept.Version

	switch {
	case state.InUse && wasPublished: // that version's replica is this very file, so it needs a copy
	case state.InUse && isVersion:
		r.copied[kept] = view.Version
		return r.clearMark(ctx, kept)
	case isVersion: // the node stopped just after the close
		if kept.Synced {
			if err := r.publisher.Peers.SyncVersion(ctx, view.Version); err != nil {
				return err
			}
		}
		return r.delete(ctx, kept)
	case view.BytesID != kept.Base && !wasPublished:
		return r.setAside(ctx, kept, state, view.Name, "it has been written again since")
	case kept.MayBeTorn:
		// Publishing would give damaged bytes checksums that match them.
		torn := !startsWithVersion
		if !torn {
			if torn, err = kept.HasZeroPage(view.Version.Size); err != nil {
				return err
			}
		}
		if torn {
			return r.setAside(ctx, kept, state, view.Name, "the machine restarted before it was synced")
		}
	}
	return r.publish(ctx, kept, state, view.Entry)
}

// hasGoodCopy reports whether a file's version has a replica here that passes its check, or one on another live node.
func (r *Recovery) hasGoodCopy(ctx context.Context, file *catalog.Entry) (bool, error) {
	if local, err := r.store.Open(file.Version, block.RDDOf(file.Parent, file.Name)); err == nil {
		local.Close()
		if r.store.State(file.Version.ID).Role == block.Replica {
			return true, nil
		}
	}
	locations, err := r.publisher.Master.Locator.Locate(ctx, file.Version.ID)
	return slices.ContainsFunc(locations, func(at proto.Location) bool {
		return at.Role == block.Replica && at.Node.ID != r.publisher.Self
	}), err
}

// findFile returns a kept draft's file, after making it if its create was deferred and never sent.
// A power cut can bring back the link of a file that is long gone, so no file is made after one.
func (r *Recovery) findFile(ctx context.Context, kept store.KeptDraft) (proto.View, error) {
	view, err := r.names.Lookup(ctx, catalog.Self(kept.File))
	if !errors.Is(err, block.ErrNotFound) || kept.New == (store.NewFile{}) || kept.MayBeTorn {
		return view, err
	}
	file := kept.New
	create := &catalog.Create{At: catalog.Key{Dir: file.Dir, Name: file.Name}, Ino: kept.File, Mode: file.Mode, UID: file.UID, GID: file.GID}
	if err := r.names.ResendCreate(ctx, create); err != nil {
		return view, err
	}
	return r.names.Lookup(ctx, catalog.Self(kept.File))
}

func (r *Recovery) publish(ctx context.Context, kept store.KeptDraft, state store.KeptState, file *catalog.Entry) error {
	if !kept.Synced { // nobody has been able to read a file that has a synced draft
		if err := r.checkUnlocked(ctx, kept.File); err != nil {
			return err
		}
	}
	start := r.store.ResumeKept
	if state.InUse {
		start = r.store.CopyKept
	}
	version, err := r.publisher.Republish(ctx, publish.Republication{
		Over: file, Mode: publish.TryExclusive, Missing: kept.Missing, Fsynced: kept.Synced,
		Create: func(spec store.Spec) (*store.Writer, error) { return start(kept, spec) },
	})
	if err != nil {
		return publish.IgnoreOvertaken(err) // the next run finds out what has become of the file
	}
	if !state.InUse {
		r.publisher.Log.Info("a file that was left open has been published", "block", file.Name, "size", state.Size)
		return r.delete(ctx, kept)
	}
	if kept, err = r.store.RebaseKept(kept, version.ID); err == nil {
		r.copied[kept] = version
	}
	return err
}

// checkUnlocked fails with block.ErrLocked if anyone has a lock on a file, and so
// may be relying on what they have read of it.
func (r *Recovery) checkUnlocked(ctx context.Context, file block.Ino) error {
	for _, flock := range []bool{false, true} {
		blocker, err := r.publisher.Master.Locks.Test(ctx, proto.Lock{File: file, Owner: proto.LockOwner{Flock: flock}, End: math.MaxInt64, Mode: proto.Exclusive})
		if err != nil {
			return err
		} else if blocker.Mode != proto.Unlocked {
			return block.ErrLocked
		}
	}
	return nil
}
