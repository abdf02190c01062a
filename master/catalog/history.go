package catalog

import (
	"cmp"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// RunShift is where a run's number sits in the ids that the run makes. The bits
	// below it are a counter.
	RunShift = 40
	// maxRuns is how often the nodes of one cluster can start.
	maxRuns = 1<<(63-RunShift) - 1
	// recoveryGap is how many run numbers a recovery skips, since the catalog that was
	// lost may have given out any of them.
	recoveryGap = 1 << 15
	// keptStarts is how many of the latest runs have their start remembered.
	keptStarts = 4096
)

// ErrOutdated is Admit's answer to a node that has known more than the catalog holds.
var ErrOutdated = block.ErrRefused.Errorf("the master's catalog is empty or out of date: restore its state directory, or see blockfs recover --help")

var errTooManyRuns = block.ErrTooLarge.Errorf("this cluster has used all of its %d run numbers", maxRuns)

// Position is a point in a catalog's history. Each node stores the latest that it
// knows to be durable, so that an older catalog cannot pass for the current one.
type Position struct {
	Generation int64  `json:"generation"` // when the catalog was last recovered, in Unix seconds; or 0
	Run        uint64 `json:"run"`        // the latest run number
	Changes    uint64 `json:"changes"`    // how many transactions have taken effect
	Started    int64  `json:"started"`    // when the latest run started, or 0 if that is not known
	Recovered  uint64 `json:"recovered"`  // the last run number before this generation
}

// Before reports whether another position is later.
func (p Position) Before(other Position) bool {
	return cmp.Or(cmp.Compare(p.Generation, other.Generation), cmp.Compare(p.Changes, other.Changes)) < 0
}

// Predates reports whether an ino or a version id was made before the last recovery.
// The catalog may lack such an id although nobody has removed it.
func (p Position) Predates(id uint64) bool { return id>>RunShift < p.Recovered }

// Position returns the point that the catalog has reached.
func (c *Catalog) Position() Position {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.history.position()
}

// Cluster returns the catalog's cluster, or "" until the first Start.
func (c *Catalog) Cluster() block.ClusterID {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.history.Cluster
}

// Admit refuses a node that this catalog would harm, by taking its blocks for garbage
// or by giving out its last run number again. The arguments are what the node remembers.
func (c *Catalog) Admit(cluster block.ClusterID, known Position, lastRun uint64) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.history.admit(cluster, known, lastRun)
}

// Recover starts a new generation of a catalog that may lack the latest changes, so
// that it admits the nodes that knew those. No journal may be running the catalog.
func (c *Catalog) Recover(known Position, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.history.startGeneration(known, now)
}

// history says how far the catalog has come, and tells it from a copy that has fallen
// behind or gone another way. A snapshot's header stores it as it is.
type history struct {
	Cluster     block.ClusterID
	Runs        uint64     // the latest run number
	Changes     uint64     // how many transactions have taken effect
	Generation  int64      // see Position
	RecoveredAt uint64     // the last run number before this generation
	Starts      []runStart // of this generation, oldest first
}

// runStart records when a run began. If an old copy of a catalog is put to use,
// its counts can catch up with the real one's, but these times will differ.
type runStart struct {
	Run     uint64
	Time    int64
	Changes uint64 // how many there had been before it
}

func (h *history) position() Position {
	p := Position{Generation: h.Generation, Run: h.Runs, Changes: h.Changes, Recovered: h.RecoveredAt}
	if len(h.Starts) > 0 {
		p.Started = h.Starts[len(h.Starts)-1].Time
	}
	return p
}

// withNewRun returns the history after one more start of a node. The first names the cluster.
func (h *history) withNewRun(cluster block.ClusterID, now int64) (history, error) {
	next := *h
	if h.Runs >= maxRuns {
		return next, errTooManyRuns
	}
	if h.Runs == 0 {
		next.Cluster = cluster
	}
	next.Runs++
	next.Starts = append(next.Starts[max(len(next.Starts)+1-keptStarts, 0):], runStart{next.Runs, now, h.Changes})
	return next, nil
}

func (h *history) admit(cluster block.ClusterID, known Position, lastRun uint64) error {
	switch {
	case h.Runs > 0 && h.Cluster != cluster:
		return block.ErrRefused.Errorf("the master's catalog belongs to another cluster")
	case known.Generation < h.Generation && known.Run > h.RecoveredAt:
		return block.ErrRefused.Errorf("the catalog was recovered from further back than this node has known: recover it on this node")
	case known.Generation > h.Generation, max(known.Run, lastRun) > h.Runs, known.Generation == h.Generation && !h.includes(known):
		return ErrOutdated
	}
	return nil
}

// includes reports whether the catalog has been at a position of this generation. It
// has not if the position is ahead of it, if the position's run started here at another
// time, or if the next run started here before the position's last change.
func (h *history) includes(p Position) bool {
	for _, start := range h.Starts {
		if start.Run == p.Run && p.Started != 0 && start.Time != p.Started || start.Run == p.Run+1 && start.Changes < p.Changes {
			return false
		}
	}
	return p.Changes <= h.Changes
}

func (h *history) startGeneration(known Position, now time.Time) error {
	runs := max(h.Runs, known.Run) + recoveryGap
	if runs >= maxRuns {
		return errTooManyRuns
	}
	h.Generation = max(h.Generation+1, known.Generation+1, now.Unix())
	h.Runs, h.RecoveredAt, h.Starts = runs, runs, nil
	return nil
}
