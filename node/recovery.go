package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// A kept draft that cannot be published is tried again after a pause that doubles.
const firstRecoveryRetry, lastRecoveryRetry = time.Second, 30 * time.Second

// recovery publishes the drafts that the store has kept: those that were open when
// the node last stopped, and those whose last close failed. One that cannot become
// its file's version is set aside. Only one goroutine uses it at a time.
type recovery struct {
	node    *Node
	retries map[store.Kept]recoveryRetry
	copied  map[store.Kept]block.Version // what has been published of the drafts that are in use
}

type recoveryRetry struct {
	due   time.Time
	pause time.Duration
}

func newRecovery(n *Node) *recovery {
	return &recovery{n, map[store.Kept]recoveryRetry{}, map[store.Kept]block.Version{}}
}

// run takes the newest files first, so that a database's journal is back before the database.
func (r *recovery) run(ctx context.Context) {
	all := r.node.store.Kept()
	slices.SortFunc(all, func(a, b store.Kept) int {
		return cmp.Or(cmp.Compare(b.File, a.File), cmp.Compare(b.Version, a.Version))
	})
	maps.DeleteFunc(r.retries, func(kept store.Kept, _ recoveryRetry) bool { return !slices.Contains(all, kept) })
	for _, kept := range all {
		if ctx.Err() != nil || time.Now().Before(r.retries[kept].due) {
			continue
		}
		began := time.Now()
		if err := r.recover(ctx, kept); errors.Is(err, block.ErrLocked) { // another writer has the file, and its close decides
			r.retries[kept] = recoveryRetry{due: began.Add(copyShare * time.Since(began))}
		} else if err != nil {
			pause := min(max(2*r.retries[kept].pause, firstRecoveryRetry), lastRecoveryRetry)
			r.retries[kept] = recoveryRetry{time.Now().Add(pause), pause}
			r.node.log.Error("cannot publish a file that was left open; trying again", "ino", kept.File, "error", err)
		}
	}
}

func (r *recovery) recover(ctx context.Context, kept store.Kept) error {
	state, err := kept.State()
	if errors.Is(err, block.ErrNotFound) {
		return r.delete(ctx, kept)
	} else if err != nil {
		return err
	}
	if copied, ok := r.copied[kept]; ok && state.InUse {
		return nil
	} else if ok && copied.Size == state.Size {
		if same, _ := kept.StartsWith(copied); same {
			return r.delete(ctx, kept)
		}
	}

	view, err := r.node.master.Lookup(ctx, catalog.Self(kept.File))
	if errors.Is(err, block.ErrNotFound) {
		return r.setAside(ctx, kept, state, "", "it has been removed")
	} else if err != nil {
		return err
	}
	addsToVersion, err := kept.StartsWith(view.Version)
	switch same := addsToVersion && state.Size == view.Version.Size; {
	case err != nil:
		return err
	case state.InUse && view.Origin == kept.Version && kept.Version != 0: // that version's replica is this very file
	case state.InUse && same:
		r.copied[kept] = view.Version
		return r.clearMark(ctx, kept)
	case same: // its node stopped just after its close
		if kept.Synced {
			if err := r.node.peers.SyncVersion(ctx, view.Version); err != nil {
				return err
			}
		}
		return r.delete(ctx, kept)
	case view.Origin != kept.Base && (view.Origin != kept.Version || kept.Version == 0):
		return r.setAside(ctx, kept, state, view.Name, "it has been written again since")
	case kept.MayBeTorn && !addsToVersion:
		return r.setAside(ctx, kept, state, view.Name, "the machine restarted before it was synced")
	}
	return r.publish(ctx, kept, state, view)
}

func (r *recovery) publish(ctx context.Context, kept store.Kept, state store.KeptState, view master.View) error {
	n := r.node
	if !kept.Synced { // or else nobody has been able to read the file
		if err := n.checkUnlocked(ctx, kept.File); err != nil {
			return err
		}
	}
	from := republication{over: view, inTurn: true, synced: kept.Synced, missing: kept.Missing}
	from.create = func(spec store.Spec) (*store.Draft, error) {
		if state.InUse {
			return n.store.CopyKept(kept, spec)
		}
		return n.store.Resume(kept, spec)
	}
	version, err := n.republish(ctx, from)
	if version.ID == 0 {
		return ignoreOvertaken(err) // the next round finds out what has become of the file
	}
	if !state.InUse {
		n.log.Info("a file that was left open has been published", "block", view.Name, "size", state.Size)
		return r.delete(ctx, kept)
	}
	if kept, err = n.store.RebaseKept(kept, version.ID); err == nil {
		r.copied[kept] = version
	}
	return err
}

func (r *recovery) setAside(ctx context.Context, kept store.Kept, state store.KeptState, name, reason string) error {
	if state.Size == 0 && !state.InUse {
		return r.delete(ctx, kept)
	}
	if err := r.clearMark(ctx, kept); err != nil {
		return err
	}
	delete(r.copied, kept)
	return r.node.setAside(kept, name, reason)
}

func (r *recovery) delete(ctx context.Context, kept store.Kept) error {
	if err := r.clearMark(ctx, kept); err != nil {
		return err
	}
	if kept.Synced { // what makes it needless must be as durable as it was
		if err := r.node.master.Sync(ctx); err != nil {
			return err
		}
	}
	delete(r.copied, kept)
	return r.node.store.DeleteKept(kept)
}

// clearMark tells the catalog that this node has no newer bytes of a file.
func (r *recovery) clearMark(ctx context.Context, kept store.Kept) error {
	n := r.node
	if d := n.draftOf(kept.File); !kept.Synced || d != nil && d.synced.Load() {
		return nil
	}
	view, err := n.master.Lookup(ctx, catalog.Self(kept.File))
	if err == nil && view.SyncedDraft == n.self.ID {
		_, err = n.master.Change(ctx, catalog.Op{MarkDraft: &catalog.MarkDraft{File: kept.File, Node: n.self.ID, Clear: true}})
	}
	return block.IgnoreNotFound(err)
}
