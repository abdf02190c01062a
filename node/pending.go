package node

import (
	"bytes"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// pending is a version of the draft that is stored, replicated and in the
// catalog, but not yet published.
type pending struct {
	version  block.Version
	sealed   *store.Draft // the draft's copy, or one made from it for another tier
	written  block.Sums   // of the draft, whether or not the version is compressed
	modified int64
	inDoubt  bool // the catalog may not have it
}

// hasBytes reads the draft again, since the kernel writes it unseen, and compares
// it with the checksums that it once had.
func (d *draft) hasBytes(size int64, written block.Sums) bool {
	now, sums, err := d.copy.Load().Sum()
	return err == nil && now == size && bytes.Equal(sums, written)
}

func (d *draft) unchangedSincePending() bool {
	return d.hasBytes(d.pending.version.Length(), d.pending.written)
}

// withdraw takes back the pending version, if there is one: its close was not
// the last. If that fails it stays pending, and the draft must not change. It needs d.mu.
func (d *draft) withdraw() error {
	p, f := d.pending, d.flush.Load()
	if p == nil {
		return nil
	}
	d.flushedEarly.Store(true)
	if d.claim.Flush = 0; f != nil && !f.followed.Load() {
		d.claim.Flush = f.id
	}
	published, err := d.node.master.Withdraw(d.node.tasks.Context(), d.claim)
	if err != nil {
		return err
	}
	if published {
		d.keepPublished(p)
	} else {
		d.unseal(p)
	}
	if d.pending = nil; d.claim.Flush == 0 {
		d.replaceFlush(nil)
	}
	return nil
}

// keepPublished parts the draft from a version that the master published while
// this node was cut off. Unless the draft has been written over, it keeps its copy.
func (d *draft) keepPublished(p *pending) {
	d.follow(p.version.ID)
	own := d.copy.Load()
	if p.sealed != own {
		p.sealed.Close()
		return
	}
	own.Unseal()
	if d.hollow > 0 || own.StepAside() != nil {
		return
	}
	kept, err := d.node.store.Copy(own.File(), d.spec())
	if err != nil {
		return
	}
	defer kept.Close()
	if kept.Truncate(p.version.Size) == nil {
		if _, sums, err := kept.Sum(); err == nil && bytes.Equal(sums, p.version.Sums) {
			_ = kept.Seal(p.version.ID) // or else reads fail until the draft is closed
		}
	}
}

func (d *draft) unseal(p *pending) {
	p.sealed.Unseal()
	if p.sealed != d.copy.Load() {
		p.sealed.Close()
	}
}
