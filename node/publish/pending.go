package publish

import (
	"bytes"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// Status says how sure it is that the catalog has a pending version.
type Status uint8

const (
	// Committed means that the catalog has the version, durably if that was asked for.
	Committed Status = iota
	// Unsynced means that the catalog has the version, but failed to sync it.
	Unsynced
	// Unconfirmed means that the master did not answer, and may or may not have the version.
	Unconfirmed
)

// Pending is a version that is stored and in the catalog, but not yet published.
type Pending struct {
	Version  block.Version
	Modified int64
	// ContentSums are the checksums of the content. They are the version's, unless
	// that is compressed.
	ContentSums block.Sums

	Status Status
	// Err is what the writer must be told although the version can be published:
	// it has too few replicas, or its Status is not Committed.
	Err error

	sealed    *store.Writer // the copy that becomes this node's replica
	encoded   bool          // that copy is not the content's own, but was made from it
	added     int64         // bytes, for the node's counters
	sameBytes bool
}

// Close comes once the version has been published, or its claim released.
func (p *Pending) Close() {
	if p.encoded {
		p.sealed.Close()
	}
}

// unseal takes the version's copy out of the store, so that the content can change again.
func (p *Pending) unseal() {
	p.sealed.Unseal()
	p.Close()
}

// keepPublishedCopy runs when the master has published a version whose content is still being
// written. The two share one file, so the version is given a copy of that. If the kernel has
// already changed the bytes there can be no copy, and reads fail until the content is published again.
func (p *Publisher) keepPublishedCopy(content *Content, pending *Pending, spec store.Spec) {
	if pending.encoded {
		pending.Close()
		return
	}
	content.copy.Unseal()
	if content.prefix.size > 0 || content.copy.MoveToTempName() != nil {
		return
	}
	kept, err := p.Store.Copy(content.copy.File(), spec)
	if err != nil {
		return
	}
	defer kept.Close()
	if kept.Truncate(pending.Version.Size) != nil {
		return
	}
	if _, sums, err := kept.Sum(); err == nil && bytes.Equal(sums, pending.Version.Sums) {
		_ = kept.Seal(pending.Version.ID)
	}
}
