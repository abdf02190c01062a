package read

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/store"
)

// fetch brings a version's chunks from its sources into a cached copy, as they are
// wanted. The copy is sealed when its last chunk arrives, and deleted if the fetch ends before.
type fetch struct {
	cfg     *Config
	version block.Version
	rdd     block.RDD
	sources sourcePool

	creating sync.Once
	copy     *store.Writer // set by creating; nil if there was no room

	joining     sync.Once // see swarm.go
	inSwarm     atomic.Bool
	prefetchers sync.WaitGroup

	mu       sync.Mutex
	writable bool // there is a copy, and no write to it has failed
	chunks   chunkTable
	window   prefetchWindow
}

func newFetch(cfg *Config, v block.Version, rdd block.RDD, hints []block.NodeID) *fetch {
	f := &fetch{cfg: cfg, version: v, rdd: rdd, chunks: newChunkTable(block.Chunks(v.Size))}
	f.sources.init(cfg, v, hints)
	return f
}

func (f *fetch) chunkCount() int { return block.Chunks(f.version.Size) }

// begin makes sure that the version can be read to its end: by fetching it if it is
// small, and else by having a source keep it.
func (f *fetch) begin(ctx context.Context) error {
	f.creating.Do(f.createCopy)
	if f.version.Size <= WholeFetchSize {
		if err := f.ensureAll(ctx); err != nil {
			return err
		}
	}
	if f.isComplete() {
		return nil
	}
	return f.sources.keep(ctx)
}

// fetchAll completes the copy, if there is room for one.
func (f *fetch) fetchAll(ctx context.Context) error {
	f.creating.Do(f.createCopy)
	f.prefetch(0, f.chunkCount())
	return f.ensureAll(ctx)
}

func (f *fetch) createCopy() {
	v := f.version
	copied, err := f.cfg.Store.Create(store.Spec{Version: v.ID, Level: v.Level, RDD: f.rdd, Role: block.Cached, Incoming: true, Size: v.Size})
	if err != nil {
		return
	}
	// With its size known, a tmpfs can use huge pages; and chunks of zeros stay holes.
	if v.Size >= block.ChunkSize && copied.Truncate(v.Size) != nil {
		copied.Close()
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.copy, f.writable = copied, true
}

// isComplete reports whether every chunk is in the copy. The copy is then sealed, unless that failed.
func (f *fetch) isComplete() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.chunks.missing == 0
}

func (f *fetch) ensureAll(ctx context.Context) error {
	for chunk := range f.chunkCount() {
		if present, err := f.ensure(ctx, chunk, f.chunkCount()); !present {
			return err
		}
	}
	return nil
}

// ensure gets a chunk into the copy, along with some of those after it and before
// limit. It reports false, and no error, if the copy cannot take the chunk.
func (f *fetch) ensure(ctx context.Context, chunk, limit int) (present bool, err error) {
	for err == nil {
		switch present, othersLoad, ownLoad := f.plan(chunk, limit); {
		case othersLoad != nil:
			err = task.Await(ctx, othersLoad)
		case ownLoad.count > 0:
			err = f.load(ctx, ownLoad)
		default:
			return present, nil
		}
	}
	return false, err
}

// plan says how to get a chunk: by waiting for another's load, or by a load that is now
// the caller's. It returns neither if the chunk is present, or cannot be stored.
func (f *fetch) plan(chunk, limit int) (present bool, othersLoad <-chan struct{}, ownLoad chunkRun) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if present = f.chunks.present[chunk]; present || !f.writable {
		return present, nil, chunkRun{}
	}
	if loading := f.chunks.loading[chunk]; loading != nil {
		return false, loading, chunkRun{}
	}
	return false, nil, f.chunks.startLoading(chunk, limit)
}

// load fetches chunks that the caller has marked as loading.
func (f *fetch) load(ctx context.Context, run chunkRun) error {
	rest := run
	err := f.sources.readChunks(ctx, run.first, run.count, run.count < f.chunkCount(), func(chunk int, data []byte) {
		f.noteWritten(chunk, f.write(chunk, data))
		rest.first, rest.count = rest.first+1, rest.count-1
	})
	f.giveUp(rest)
	if f.isComplete() {
		f.sources.release()
	}
	return err
}

func (f *fetch) write(chunk int, data []byte) error {
	sum := f.version.Sums.At(chunk)
	if sum == block.HoleSum() {
		return nil
	}
	return f.copy.WriteChunk(data, int64(chunk)*block.ChunkSize, sum)
}

// noteWritten ends a chunk's load. It seals the copy under f.mu, so that whoever finds
// the fetch complete also finds the copy in the store.
func (f *fetch) noteWritten(chunk int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.chunks.markPresent(chunk)
		if f.chunks.missing == 0 {
			err = f.copy.Seal(f.version.ID)
		}
	}
	if err != nil && f.writable {
		f.writable = false
		f.cfg.Log.Warn("cannot keep a copy of a remote block", "error", err)
	}
	f.chunks.endLoading(chunk)
}

// giveUp ends the loads of chunks that did not arrive.
func (f *fetch) giveUp(run chunkRun) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range run.count {
		f.chunks.endLoading(run.first + i)
	}
}

// close follows the fetch's last use.
func (f *fetch) close() {
	f.stopPrefetching()
	f.prefetchers.Wait()
	f.sources.release()
	if f.inSwarm.Load() {
		f.cfg.Locations.LeaveSwarm(f.version.ID)
	}
	if f.copy != nil {
		f.copy.Close()
	}
}
