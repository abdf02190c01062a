package node

import (
	"context"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// The store has files whose fate only the catalog can tell: drafts that it has
// kept, and replicas that it has shelved. They turn up at a start, when a disk
// comes back, when a last close fails, and when a copy is found damaged.

const leftoversInterval = time.Second

// recoverDrafts publishes the drafts that were open when the node last stopped.
// It then sees to leftovers for as long as the node lives.
func (n *Node) recoverDrafts(ctx context.Context) error {
	master.ServeDrafts(n.endpoint, n)
	drafts := newRecovery(n)
	drafts.run(ctx)
	n.every(leftoversInterval, func() {
		drafts.run(n.life)
		_ = n.tidyShelf(n.life) // the master is away, and the next round will do
	})
	return ctx.Err()
}

// tidyShelf deletes the shelved files of versions that are gone, or have all their
// replicas again. The rest may be the last of their bytes.
func (n *Node) tidyShelf(ctx context.Context) error {
	ids := n.store.Shelved()
	if len(ids) == 0 {
		return nil
	}
	n.master.Report() // first, or two nodes with bad copies could each rely on the other
	locations, err := n.master.LocateAll(ctx, ids)
	if err != nil {
		return err
	}
	onlyHere := func(replicas []master.Location) bool { return len(replicas) == 1 && replicas[0].Node.ID == n.self.ID }
	var needless []block.VersionID
	for len(ids) > 0 {
		page, err := n.master.Versions(ctx, ids)
		if err != nil {
			return err
		}
		for i, id := range ids[:len(page)] {
			copies, current := locations[id]
			replicas := slices.DeleteFunc(copies, func(l master.Location) bool { return l.Role != block.Replica })
			switch {
			case !current || page[i].Version.ID != 0 && len(replicas) >= page[i].Version.Level.Copies() && !onlyHere(replicas):
				needless = append(needless, id)
			case len(replicas) == 0 || onlyHere(replicas):
				n.store.Reconsider(id)
			}
		}
		ids = ids[len(page):]
	}
	if len(needless) == 0 {
		return nil
	}
	if err := n.master.Sync(ctx); err != nil { // only a durable removal deletes a replica
		return err
	}
	n.store.DropShelved(needless...)
	return nil
}
