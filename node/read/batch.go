package read

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// maxBatchWorkers bounds the batches that are on their way.
	maxBatchWorkers = 3
	// A plan ends after a planIdleTime with no read. Since reads that go on for ever would
	// keep what they pass over, it also ends after maxPlanAge.
	planIdleTime, maxPlanAge = 2 * time.Second, 5 * time.Minute
	// entriesPerStep bounds what is done under a lock at a time, by a scan or at the end of a plan.
	entriesPerStep = 1024
)

// batcher fetches small remote blocks before they are read, many in a call, as a batchPlan
// chooses them. They wait in the store as prefetched copies, which nobody is told of. What
// has not been read by the end of the plan is dropped.
type batcher struct {
	cfg *Config

	mu  sync.Mutex
	run *batchRun // nil while no program reads small remote blocks
}

// batchRun is one plan, and the goroutines that carry it out. batcher.mu guards it.
type batchRun struct {
	plan    *batchPlan
	busy    int // workers
	workers sync.WaitGroup
}

// claim counts the read of a version that has no listed copy on this node, and reports whether it
// was in a batch. claim waits for that batch, and makes what it has brought a cached copy.
func (b *batcher) claim(ctx context.Context, view proto.View) (bool, error) {
	if view.Version.Size > MaxBatchedSize {
		return false, nil
	}
	run, batchDone := b.noteRead(view)
	if batchDone == nil {
		return false, nil
	}
	if err := task.Await(ctx, batchDone); err != nil {
		return false, err
	}
	id := view.Version.ID
	if !b.cfg.Store.ListPrefetched(id) {
		b.cfg.Store.DropPrefetched(id) // in case another copy has come meanwhile
	}
	b.locked(func() { run.plan.forget(id) })
	return true, nil
}

func (b *batcher) noteRead(view proto.View) (_ *batchRun, batchDone <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.run == nil {
		run := &batchRun{plan: newBatchPlan()}
		b.run = run
		b.cfg.Tasks.Go(func() { b.expire(run) })
	}
	batchDone = b.run.plan.noteRead(view)
	b.addWorker()
	return b.run, batchDone
}

func (b *batcher) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// addWorker starts a worker, if there is work for one more. It needs b.mu.
func (b *batcher) addWorker() {
	if run := b.run; run.busy < maxBatchWorkers && run.plan.hasWork() {
		run.busy++
		run.workers.Go(func() {
			for step := b.nextStep(run); step != nil; step = b.nextStep(run) {
				step()
			}
		})
	}
}

// nextStep gives a worker something to do or, with nil, retires it.
func (b *batcher) nextStep(run *batchRun) func() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.run == run && b.cfg.Tasks.Context().Err() == nil {
		if at, ok := run.plan.takeScan(); ok {
			return func() { b.scan(run, at) }
		}
		if next, ok := run.plan.takeBatch(); ok {
			b.addWorker()
			return func() { b.fetch(run, next) }
		}
	}
	run.busy--
	return nil
}

// scan makes candidates of the other small remote blocks in a block's directory, as far as
// the node has their names cached.
func (b *batcher) scan(run *batchRun, at position) {
	for some := range slices.Chunk(b.cfg.Names.Cached(at.dir), entriesPerStep) {
		found := slices.DeleteFunc(some, func(view proto.View) bool {
			v := view.Version
			return view.Ino == at.file || v.Size == 0 || v.Size > MaxBatchedSize || b.cfg.Store.State(v.ID).Tiers != 0
		})
		b.locked(func() { run.plan.addCandidates(found, len(some)) })
	}
}

// fetch makes one call to each holder that a batch needs. It leaves out blocks that have a holder
// on this host, which is no round trip away.
func (b *batcher) fetch(run *batchRun, next batch) {
	defer close(next.done)
	for rest := next.views; len(rest) > 0; {
		holders := nearestLive(b.cfg, rest[0].Holders)
		if len(holders) == 0 {
			rest = rest[1:]
			continue
		}
		var held []proto.View
		rest = slices.DeleteFunc(rest, func(view proto.View) bool {
			isHeld := slices.Contains(view.Holders, holders[0].ID)
			if isHeld {
				held = append(held, view)
			}
			return isHeld
		})
		if holders[0].Host != b.cfg.Self.Host {
			b.fetchFrom(run, holders[0], held)
		}
	}
}

// fetchFrom stores the blocks that match their checksums. It reports no failure, since
// the read of a block that it does not store tries every holder.
func (b *batcher) fetchFrom(run *batchRun, holder block.Node, views []proto.View) {
	versions, size := make([]block.Version, len(views)), int64(0)
	for i, view := range views {
		versions[i], size = view.Version, size+view.Version.Size
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	rest := buffer[:size]
	if b.cfg.Peers.ReadBatch(holder, versions, rest) != nil {
		b.locked(run.plan.noteFailure)
		return
	}
	for i, v := range versions {
		data := rest[:v.Size]
		rest = rest[v.Size:]
		if block.SumOf(data) == v.Sums.At(0) && b.cfg.Store.Prefetch(v, block.RDDOf(views[i].Parent, views[i].Name), data) != nil {
			b.locked(func() { run.plan.noteNoRoom(v.ID) })
		}
	}
}

// expire waits for the end of a run, and then drops the blocks that were not read.
func (b *batcher) expire(run *batchRun) {
	life, deadline := b.cfg.Tasks.Context(), time.Now().Add(maxPlanAge)
	for reads, ended := 0, false; !ended; {
		task.Sleep(life, planIdleTime)
		b.locked(func() {
			if ended = run.plan.reads == reads || life.Err() != nil || time.Now().After(deadline); ended {
				b.run = nil
			}
			reads = run.plan.reads
		})
	}
	run.workers.Wait()
	var unread []block.VersionID
	b.locked(func() { unread = slices.Collect(maps.Keys(run.plan.unread)) })
	for some := range slices.Chunk(unread, entriesPerStep) {
		b.cfg.Store.DropPrefetched(some...)
	}
}
