package master

import (
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
)

// ReadJournal returns the catalog that a stopped master has.
func ReadJournal(cfg Config) (*catalog.Catalog, error) {
	return journal.Read(cfg.Dir, cfg.Node)
}

// Recover makes a stopped node the only master, with a catalog that may lack the
// latest changes. It first asks the masters at some addresses, and refuses if
// enough of them are there to carry on without it.
func Recover(cfg Config, c *catalog.Catalog, known catalog.Position, peers []string) error {
	var mu sync.Mutex
	var calls sync.WaitGroup
	answers := map[journal.ID]proto.Description{}
	for _, addr := range peers {
		calls.Go(func() {
			if theirs, err := proto.DescribeCall.Call(cfg.Endpoint, addr, proto.CallTimeout, proto.None{}); err == nil && theirs.Length > 0 {
				mu.Lock()
				defer mu.Unlock()
				answers[journal.ID(theirs.Journal)] = theirs
			}
		})
	}
	calls.Wait()
	hasJournal, err := statedir.Exists(cfg.Dir)
	if err != nil {
		return err
	}
	present := len(answers)
	if hasJournal {
		present++
	}
	for _, theirs := range answers {
		if theirs.Leads || theirs.Voters > 1 && present > theirs.Voters/2 {
			return block.ErrRefused.Errorf("a majority of the masters is there, so nothing needs recovering: start this node as usual, or stop them all first")
		}
		known.Generation = max(known.Generation, theirs.Generation)
	}
	if err := c.Recover(known, time.Now()); err != nil {
		return err
	}
	return journal.Create(cfg.Dir, cfg.Node, c)
}
