package upkeep

import (
	"context"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
)

const quarantineInterval = time.Second

// QuarantineStore is the part of a store that has quarantined files.
type QuarantineStore interface {
	Quarantined() []block.VersionID
	RestoreQuarantined(id block.VersionID)
	DropQuarantined(ids ...block.VersionID)
}

// QuarantineMaster is what a Quarantine asks of the master.
type QuarantineMaster interface {
	Versions
	Report()
	LocateAll(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error)
}

// Quarantine decides the fate of the replicas that the store keeps but does not list:
// damaged ones, and second files of one version. They turn up at a start, when a disk comes
// back, and when a check fails. Only the catalog can tell whether one is the last of its bytes.
type Quarantine struct {
	Self   block.NodeID
	Store  QuarantineStore
	Master QuarantineMaster
	// SyncCatalog makes every change to the catalog so far survive a power cut.
	SyncCatalog func(context.Context) error
}

// Schedule reviews the quarantined files at intervals.
func (q Quarantine) Schedule(tasks *task.Group) {
	tasks.Every(quarantineInterval, func() {
		_ = q.review(tasks.Context()) // it fails while the master is away, and the next round will do
	})
}

// review deletes the files of versions that are gone, or have all their replicas again.
// It has the store try again those whose version has no replica on another node.
func (q Quarantine) review(ctx context.Context) error {
	ids := q.Store.Quarantined()
	if len(ids) == 0 {
		return nil
	}
	q.Master.Report() // first, or two nodes with bad copies could each rely on the other
	locations, err := q.Master.LocateAll(ctx, ids)
	if err != nil {
		return err
	}
	var needless []block.VersionID
	for len(ids) > 0 {
		page, err := q.Master.Versions(ctx, ids)
		if err != nil {
			return err
		}
		for i, id := range ids[:len(page)] {
			copies, current := locations[id]
			replicas := slices.DeleteFunc(copies, func(l proto.Location) bool { return l.Role != block.Replica })
			elsewhere := slices.ContainsFunc(replicas, func(l proto.Location) bool { return l.Node.ID != q.Self })
			switch v := page[i].Version; {
			case !current || elsewhere && v.ID != 0 && len(replicas) >= v.Level.Replicas():
				needless = append(needless, id)
			case !elsewhere:
				q.Store.RestoreQuarantined(id)
			}
		}
		ids = ids[len(page):]
	}
	if len(needless) == 0 {
		return nil
	}
	if err := q.SyncCatalog(ctx); err != nil { // only a durable removal may delete a replica
		return err
	}
	q.Store.DropQuarantined(needless...)
	return nil
}
