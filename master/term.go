package master

import (
	"context"
	"iter"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/sessions"
)

const (
	// tick is how often the leader syncs its journal and looks for work.
	tick = 200 * time.Millisecond
	// scanBatch is how many items a scan looks at before it lets others have term.mu.
	scanBatch = 512
)

// term holds what all parts of a Leader share: the catalog, the network, the term's
// lifetime and the mutex over the tables. It refers to no table and no part.
type term struct {
	self     block.NodeID
	endpoint *wire.Endpoint
	log      *slog.Logger
	catalog  *catalog.Catalog

	ctx     context.Context // ends with the term
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu sync.Mutex // see the package comment

	namesOpen, tookOver stage // see takeover
	// outdated is set once a node has known a later catalog. The leader then serves nobody.
	outdated atomic.Bool
}

func newTerm(cfg Config, names *catalog.Catalog) *term {
	t := &term{self: cfg.Node, endpoint: cfg.Endpoint, log: cfg.Log, catalog: names, namesOpen: make(stage), tookOver: make(stage)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

func (t *term) over() bool { return t.ctx.Err() != nil }

// spawn runs some work on a goroutine that Leader.close waits for, unless the term is
// over. Call it with t.mu held or from such a goroutine, so that close cannot miss it.
func (t *term) spawn(work func()) {
	if !t.over() {
		t.workers.Go(work)
	}
}

// everyTick repeats some work on a goroutine of its own, until the term is over.
func (t *term) everyTick(work func()) {
	t.workers.Go(func() {
		for task.Sleep(t.ctx, tick) {
			work()
		}
	})
}

// scan calls visit for each item with t.mu held, and lets others have t.mu after every
// scanBatch items. The iterator runs under t.mu too, and must allow its table to change
// between items, as a range over a map does. scan reports whether it saw every item: it
// stops if visit returns false, or the term ends.
func scan[T any](t *term, items iter.Seq[T], visit func(T) bool) (finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := 0
	for item := range items {
		if !visit(item) {
			return false
		}
		if count++; count%scanBatch == 0 {
			t.mu.Unlock()
			runtime.Gosched()
			t.mu.Lock()
			if t.over() {
				return false
			}
		}
	}
	return true
}

// scanFor is scan on behalf of a call. It stops, and fails, if the call's epoch ends.
func scanFor[T any](t *term, caller sessions.Caller, items iter.Seq[T], visit func(T)) error {
	scan(t, items, func(item T) bool {
		if caller.Check() != nil {
			return false
		}
		visit(item)
		return true
	})
	return caller.Check() // the end of the term ends every epoch too
}

// published returns the file whose current version has an id, or nil.
func published(names *catalog.Catalog, id block.VersionID) *catalog.Entry {
	if e := names.FileOf(id); e != nil && e.Version.ID == id {
		return e
	}
	return nil
}
