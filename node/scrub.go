package node

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
)

const (
	// DefaultScrubInterval is how often a node reads all its copies again.
	DefaultScrubInterval = 7 * 24 * time.Hour
	// A pass takes half of the interval, or less at minScrubRate. A copy counts as
	// at least minScrubCost, for the seek.
	minScrubRate, minScrubCost = 16 << 20, 64 << 10
	maxScrubbers               = 16
)

var verifyCall = wire.Method[block.Version, struct{}]{Name: "node.verify"}

// challenge has a holder check its copy, after bad bytes came from it. They may
// have been damaged on the way, so only the holder can condemn the copy.
func (n *Node) challenge(holder block.Node, v block.Version) {
	n.log.Warn("a peer served a bad copy", "node", holder.Name, "version", v.ID)
	n.spawn(func() {
		_, _ = verifyCall.CallContext(n.life, n.endpoint, holder.Addr, firstTryTimeout, v) // it finishes without us
	})
}

// verifyCopy unlists a bad copy, which the master then has replaced.
func (n *Node) verifyCopy(v block.Version) (struct{}, error) {
	copied, err := n.store.OpenUnchecked(v.ID, v.Size)
	if err == nil {
		err = copied.Verify(v)
		copied.Close()
	}
	return struct{}{}, err
}

// scrub checks this node's copies of the versions after one, and tells of each
// in turn. It stops at an error from pace.
func (n *Node) scrub(after block.VersionID, pace func(bytes int) error, checked func(id block.VersionID, path string, damaged bool)) error {
	ids := slices.DeleteFunc(n.store.Versions(), func(id block.VersionID) bool { return id <= after })
	for len(ids) > 0 {
		page, err := n.master.Versions(n.life, ids)
		if err != nil {
			return err
		}
		for len(page) > 0 {
			results := n.scrubFirst(page, pace)
			for i, err := range results {
				damaged := errors.Is(err, block.ErrCorrupt)
				if ignoreNotFound(err) != nil && !damaged {
					return err
				}
				checked(ids[i], page[i].Path, damaged)
			}
			ids, page = ids[len(results):], page[len(results):]
		}
	}
	return nil
}

// scrubFirst checks the first of some versions or, since each read waits for the
// device, several small ones at once. It calls pace from one goroutine at a time.
func (n *Node) scrubFirst(page []master.Published, pace func(bytes int) error) []error {
	page = page[:min(len(page), maxScrubbers)]
	if large := slices.IndexFunc(page, func(p master.Published) bool { return p.Version.Size > block.ChunkSize }); large >= 0 {
		page = page[:max(large, 1)]
	}
	var pacing sync.Mutex
	paceInTurn := func(bytes int) error {
		pacing.Lock()
		defer pacing.Unlock()
		return pace(bytes)
	}
	results := make([]error, len(page))
	var scrubbers sync.WaitGroup
	for i, p := range page {
		if p.Version.ID != 0 {
			scrubbers.Go(func() { results[i] = n.store.Scrub(p.Version, paceInTurn) })
		}
	}
	scrubbers.Wait()
	return results
}

// keepScrubbing makes a slow pass over all copies once in each interval. The
// state has its place, so that restarts do not keep it from the end.
func (n *Node) keepScrubbing(interval time.Duration) {
	n.every(min(interval, time.Minute), func() {
		last := n.state.read().Scrub
		if time.Since(last.Began) < interval {
			return
		}
		began := time.Now()
		limit := rate.NewLimiter(rate.Limit(max(minScrubRate, 2*float64(n.store.Usage().Used.Disk)/interval.Seconds())), block.ChunkSize)
		pace := func(bytes int) error { return limit.WaitN(n.life, max(bytes, minScrubCost)) }
		err := n.scrub(last.After, pace, func(id block.VersionID, _ string, _ bool) {
			n.state.edit(func(saved *identity) { saved.Scrub.After = id })
		})
		if err == nil {
			n.state.edit(func(saved *identity) { saved.Scrub = scrubMark{Began: began} })
		} else if n.life.Err() == nil {
			n.log.Warn("scrubbing was cut short, and will go on", "error", err)
		}
	})
}
