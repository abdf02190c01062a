package reports

import (
	"iter"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// CopyCount counts one block's copies on live nodes.
type CopyCount struct {
	Wanted      int  // the replicas that its level asks for, as far as there are nodes for them
	DraftIsAway bool // a node that is away has synced newer bytes of it

	copies, replicas, inMemory, onDisk int
}

// Add counts a copy.
func (c *CopyCount) Add(tiers block.Tiers, role block.Role) {
	c.copies++
	if role == block.Replica {
		c.replicas++
	}
	if tiers&block.Memory != 0 {
		c.inMemory++
	}
	if tiers&block.Disk != 0 {
		c.onDisk++
	}
}

// health is how well a block is stored.
type health uint8

const (
	whole       health = iota
	tooFewNodes        // under-replicated, but with a replica on every node that can take one
	short              // under-replicated, and repair could add a replica
	lost               // no live node has its latest bytes
)

func (h health) underReplicated() bool { return h == tooFewNodes || h == short }

// blockState is a block's copies, and what they amount to.
type blockState struct {
	CopyCount
	health health
}

// blocks yields the files that have bytes, with their state.
func (r *Reporter) blocks(snapshot *catalog.Snapshot) iter.Seq2[*catalog.Entry, blockState] {
	return func(yield func(*catalog.Entry, blockState) bool) {
		for e := range snapshot.Entries() {
			if e.Version.ID == 0 && e.SyncedDraft == "" {
				continue
			}
			if count := r.cluster.Count(e); !yield(e, blockState{count, r.healthOf(e.Version, count)}) {
				return
			}
		}
	}
}

func (r *Reporter) healthOf(v block.Version, count CopyCount) health {
	switch {
	case count.DraftIsAway:
		return lost
	case count.replicas >= v.Level.Replicas() || !r.catalog.Has(v.ID): // it may have been removed since the snapshot
		return whole
	case count.copies == 0:
		return lost
	case count.replicas < count.Wanted:
		return short
	default:
		return tooFewNodes
	}
}

func addToCensus(c *proto.Census, v block.Version, h health) {
	c.Blocks++
	c.Bytes += v.Length()
	if v.Level.Replicas() > 1 {
		c.Replicated++
	}
	if h.underReplicated() {
		c.UnderReplicated++
	}
	if h == lost {
		c.Lost++
	}
}

// Census counts the blocks.
func (r *Reporter) Census() (census proto.Census) {
	for e, state := range r.blocks(r.catalog.Snapshot()) {
		addToCensus(&census, e.Version, state.health)
	}
	return census
}

// Audit counts the blocks, names those that lack copies, and checks the catalog itself.
func (r *Reporter) Audit() proto.Audit {
	audit := proto.Audit{LostPaths: []string{}, ShortPaths: []string{}} // not null in JSON
	list := func(paths *[]string, e *catalog.Entry) {
		if len(*paths) < proto.MaxListedPaths {
			*paths = append(*paths, r.catalog.Path(e))
		}
	}
	snapshot := r.catalog.Snapshot()
	for e, state := range r.blocks(snapshot) {
		addToCensus(&audit.Census, e.Version, state.health)
		switch state.health {
		case lost:
			list(&audit.LostPaths, e)
		case short:
			audit.Short++
			list(&audit.ShortPaths, e)
		}
	}
	if err := snapshot.Check(); err != nil {
		audit.CatalogFault = err.Error()
	}
	return audit
}
