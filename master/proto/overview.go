package proto

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// Calls behind the monitoring page.
var (
	// OverviewCall sums up the catalog. Callers share one result for some seconds.
	OverviewCall = SessionMethod[None, Overview]{Name: "master.overview"}
	// SearchCall finds blocks by part of their path, or by a pattern.
	SearchCall = SessionMethod[string, SearchResult]{Name: "master.search"}
)

// Overview says what is stored, and which blocks lack copies.
type Overview struct {
	Census
	Age         time.Duration
	Groups      Largest // RDDs, shuffles and broadcasts
	Directories Largest // each with the blocks directly in it
	LostBlocks  []BlockSummary
	ShortBlocks []BlockSummary // under-replicated
}

// Largest is the first few collections by size, and how many there are in all.
type Largest struct {
	Top   []Collection
	Total int
}

// Collection sums up the blocks of a directory, or of one group in it.
type Collection struct {
	Census
	Dir    block.Ino `json:"-"`
	Path   string    // of Dir
	Group  block.Group
	Level  block.Level // 0 if its blocks have different levels
	Cached int         // blocks that some node has in memory
	Stored block.Space // taken by all copies
}

// BlockSummary describes a block and some of its copies.
type BlockSummary struct {
	Path    string // from the top of a mount, with a leading slash
	Size    int64
	Level   block.Level
	Copies  []CopySummary // the first few
	Holders int           // the number of live nodes with a copy
	// If no live node has a copy, KeptBy names the first few away nodes that are known
	// to have one on disk. If there are none, MaybeKeptBy names those that may have one.
	KeptBy, MaybeKeptBy []string
}

// CopySummary is a Location with only its node's name.
type CopySummary struct {
	Node  string
	Tiers block.Tiers
	Role  block.Role
}

// SearchResult is the first blocks that a search matched.
type SearchResult struct {
	Blocks  []BlockSummary
	More    bool
	TakenAs string // the part of the text that matched, if the whole matched nothing
}
