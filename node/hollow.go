package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// A draft that only adds to a large block whose replicas are elsewhere is
// hollow: its copy lacks the base's whole chunks, and its version is stored by
// the base's holders, who need only what was added. Anything that needs the rest
// fills it in first. The functions here need d.mu.

// hollowSize is how much of its base a draft can do without, if it is first
// changed at an offset.
func (d *draft) hollowSize(from int64) int64 {
	version := d.base.Entry().Version
	whole := version.Size - version.Size%block.ChunkSize
	state := d.node.store.State(version.ID)
	if version.Size <= read.WholeFetchSize || version.Unpacked != 0 || from < whole || state.Tiers != 0 && state.Role == block.Replica {
		return 0
	}
	return whole
}

// copyBaseByReading starts a copy with the base's bytes from d.hollow up to a length.
func (d *draft) copyBaseByReading(ctx context.Context, length int64) (*store.Draft, error) {
	version, spec := d.base.Entry().Version, d.draftSpec()
	spec.Incoming, spec.Size = true, length-d.hollow
	copied, err := d.node.store.Create(spec)
	if err != nil {
		return nil, err
	}
	if err = copied.Truncate(length); err == nil {
		err = fill(ctx, copied, d.base, d.hollow, length)
	}
	if err != nil {
		copied.Close()
		return nil, err
	}
	copied.Assume(version.Sums, block.Chunks(d.hollow))
	return copied, nil
}

// fillHollow makes the draft's copy whole.
func (d *draft) fillHollow(ctx context.Context) error {
	if d.hollow == 0 {
		return nil
	}
	copied := d.copy.Load()
	_, modified, err := copied.Stat()
	if err == nil {
		err = d.node.copies.WithRoom(func() error { return fill(ctx, copied, d.base, 0, d.hollow) })
	}
	if errors.Is(err, block.ErrNotFound) {
		return block.ErrIO.Errorf("the version that the draft adds to is gone")
	} else if err != nil {
		return err
	}
	d.hollow = 0
	d.keep()
	d.closeBase()
	return copied.SetModified(modified)
}

// fill copies a version's chunks between two offsets into holes of a draft.
func fill(ctx context.Context, to *store.Draft, from *read.Version, start, end int64) error {
	version := from.Entry().Version
	buffer := block.NewBuffer()
	defer buffer.Free()
	for chunk := block.Chunks(start); chunk < block.Chunks(end); chunk++ {
		if version.IsHole(chunk) {
			continue
		}
		offset, length := block.ChunkSpan(end, chunk)
		if _, err := from.ReadAt(ctx, buffer[:length], offset); err != nil {
			return err
		}
		if err := to.WriteAt(buffer[:length], offset); err != nil {
			return err
		}
	}
	return nil
}

// storeOnHolders has the base's holders store a hollow draft's version. It
// returns nil unless that gives the version all the replicas it can have.
func (d *draft) storeOnHolders(p *pending) map[block.NodeID]block.Copy {
	n, base := d.node, d.base.Entry().Version
	if d.level != base.Level || d.checksum(p) != nil {
		return nil
	}
	locations, _ := n.master.Locate(n.tasks.Context(), base.ID)
	var peers []block.Node
	for _, location := range locations {
		if location.Role == block.Replica && location.Node.ID != n.self.ID && len(peers) < d.level.Copies() {
			peers = append(peers, location.Node)
		}
	}
	if len(peers) < d.level.Copies() {
		return nil
	}
	holders, _ := peer.Collect(d.startTransfers(p.sealed, peers, false), peer.Seal{Version: p.version, Durable: d.durable})
	if len(holders) < len(peers) {
		return nil
	}
	return holders
}
