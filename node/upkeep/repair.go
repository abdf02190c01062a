package upkeep

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"golang.org/x/time/rate"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/store"
)

// defaultRepairRate is the bytes a second that a node takes in for repairs and drains.
const defaultRepairRate = 256 << 20

// Downloader copies a version from other nodes. See read.Reader.
type Downloader interface {
	Download(ctx context.Context, to *store.Writer, v block.Version, holders []block.NodeID, pace func(bytes int) error) error
}

// Repairer adds replicas to this node, for repairs and drains.
type Repairer struct {
	life    context.Context
	store   *store.Store
	copies  *local.Copies
	remote  Downloader
	limiter *rate.Limiter
}

// NewRepairer returns a Repairer that reads so many bytes a second, or with 0 the default.
func NewRepairer(life context.Context, s *store.Store, copies *local.Copies, remote Downloader, bytesPerSecond int64) *Repairer {
	limiter := rate.NewLimiter(rate.Limit(cmp.Or(bytesPerSecond, defaultRepairRate)), block.ChunkSize)
	return &Repairer{life: life, store: s, copies: copies, remote: remote, limiter: limiter}
}

// AddReplica returns once this node has a replica that has just been checked and synced.
// That is the one that it had, or else one made from its cached copy, or else from its peers.
func (r *Repairer) AddReplica(order proto.ReplicaRequest) error {
	v := order.Version
	if err := v.Check(); err != nil {
		return err
	}
	if held := r.store.State(v.ID); held.Tiers != 0 && held.Role == block.Replica {
		if err := r.checkAndSync(v); !errors.Is(err, block.ErrCorrupt) {
			return err
		}
	}
	spec := store.Spec{Version: v.ID, Level: v.Level, RDD: order.RDD, Pinned: order.Pinned, EvictsOnlyCached: true, Incoming: true, Size: v.Size}
	draft, err := r.copyFromCache(v, spec)
	if err != nil {
		if draft, err = r.copyFromPeers(v, order.Holders, spec); err != nil {
			return err
		}
	}
	defer draft.Close()
	// The bytes are synced before the seal makes them count, and the seal syncs their new name.
	if err := draft.Sync(); err != nil {
		return err
	}
	return r.copies.Seal(draft, v.ID, true)
}

func (r *Repairer) pace(bytes int) error { return r.limiter.WaitN(r.life, bytes) }

func (r *Repairer) checkAndSync(v block.Version) error {
	if err := r.store.Scrub(v, r.pace); err != nil {
		return err
	}
	return local.Sync(r.store, v)
}

// copyFromCache fails unless this node has a good cached copy.
func (r *Repairer) copyFromCache(v block.Version, spec store.Spec) (*store.Writer, error) {
	cached, err := r.store.OpenUnchecked(v.ID, v.Size)
	if err != nil {
		return nil, err
	}
	defer cached.Close()
	draft, err := r.store.Copy(cached.File, spec)
	if err != nil {
		return nil, err
	}
	if _, sums, err := draft.Sum(); err != nil || !bytes.Equal(sums, v.Sums) {
		draft.Close()
		return nil, cmp.Or(err, error(block.ErrCorrupt))
	}
	return draft, nil
}

func (r *Repairer) copyFromPeers(v block.Version, holders []block.NodeID, spec store.Spec) (*store.Writer, error) {
	spec.Size = min(v.Size, v.Allocated())
	draft, err := r.copies.Create(func() (*store.Writer, error) { return r.store.Create(spec) })
	if err != nil {
		return nil, err
	}
	if err := r.remote.Download(r.life, draft, v, holders, r.pace); err != nil {
		draft.Close()
		return nil, err
	}
	return draft, nil
}
