// Package reports goes through every block in the catalog, for status, fsck and the
// monitoring page. It changes nothing.
//
// Each report reads a snapshot of the catalog, and asks a Cluster about one block at a time.
// So it holds up no other call, and its counts are not all of one moment.
//
// A Reporter is safe for concurrent use. It holds no lock while it calls its Cluster.
package reports

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxShown      = 100  // items in each list of an overview, and results of a search
	maxNodesShown = 8    // for one block
	maxPathShown  = 4096 // bytes
)

// Cluster says where a block's copies are now.
type Cluster interface {
	Count(*catalog.Entry) CopyCount
	Find(*catalog.Entry) Whereabouts
}

// Whereabouts is proto.BlockSummary's lists of nodes, in full and in no order.
type Whereabouts struct {
	Copies              []proto.CopySummary
	KeptBy, MaybeKeptBy []string
}

// Reporter makes the reports on one catalog.
type Reporter struct {
	catalog *catalog.Catalog
	cluster Cluster

	overviews, searches oneAtATime
	lastOverview        atomic.Pointer[cachedOverview]
}

// New returns a reporter.
func New(names *catalog.Catalog, cluster Cluster) *Reporter {
	r := &Reporter{catalog: names, cluster: cluster, overviews: make(oneAtATime, 1), searches: make(oneAtATime, 1)}
	r.lastOverview.Store(&cachedOverview{})
	return r
}

// summarize describes one block.
func (r *Reporter) summarize(e *catalog.Entry) proto.BlockSummary {
	found := r.cluster.Find(e)
	slices.Sort(found.KeptBy)
	slices.Sort(found.MaybeKeptBy)
	return proto.BlockSummary{
		Path: block.Clip(r.catalog.DirPath(e.Parent)+e.Name, maxPathShown), Size: e.Version.Length(), Level: e.Version.Level,
		Copies: first(found.Copies, maxNodesShown), Holders: len(found.Copies),
		KeptBy: first(found.KeptBy, maxNodesShown), MaybeKeptBy: first(found.MaybeKeptBy, maxNodesShown),
	}
}

func first[T any](list []T, count int) []T { return list[:min(len(list), count)] }

// oneAtATime keeps callers from loading the leader with many reports of one kind at once.
type oneAtATime chan struct{}

// run makes a report, or fails with block.ErrBusy if the one before takes long to end.
func (turn oneAtATime) run(report func()) error {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		report()
		return nil
	case <-time.After(proto.PollWait):
		return block.ErrBusy.Errorf("the master is busy with other surveys")
	}
}
