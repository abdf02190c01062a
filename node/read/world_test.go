package read

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/internal/storetest"
)

const (
	chunk = block.ChunkSize
	// large is the size of a block that is fetched as it is read.
	large = 5*chunk + 100
)

// world is the master and the peers of one Reader, without a network.
type world struct {
	t   *testing.T
	cfg Config

	mu       sync.Mutex
	bytes    map[block.VersionID][]byte
	views    []proto.View // the catalog, by ino
	holders  []*holder    // each has every version
	relay    *holder
	inSwarm  bool
	open     int // sources
	batches  int
	reported []block.NodeID
	onLocate func()
	onBatch  func()
}

type holder struct {
	block.Node
	unlisted bool  // by the master
	failure  error // of every request
	damaged  bool  // from its second chunk on
	frozen   bool
	served   int
}

// newWorld has no store: see withStore.
func newWorld(t *testing.T) *world {
	w := &world{t: t, bytes: map[block.VersionID][]byte{}}
	w.cfg = Config{
		Self: block.Node{ID: "self", Host: "self", Rack: "here"}, Names: w, Locations: w, Peers: w,
		Counters: activity.New(), Tasks: task.NewGroup(), Log: storetest.Log,
	}
	t.Cleanup(func() {
		w.cfg.Tasks.Stop()
		w.cfg.Tasks.Wait()
		require.Zero(t, w.open, "sources left open")
		require.False(t, w.inSwarm)
	})
	return w
}

func withStore(t *testing.T, budget int64) (*world, *Reader) {
	w := newWorld(t)
	w.cfg.Store = storetest.Open(t, budget)
	return w, NewReader(w.cfg)
}

func (w *world) addHolder(name, rack string) *holder {
	h := &holder{Node: block.Node{ID: block.NodeID(name), Name: name, Host: name, Rack: rack}}
	w.holders = append(w.holders, h)
	return h
}

// publish adds a file, whose view hints at all holders so far.
func (w *world) publish(data []byte) proto.View {
	v := storetest.Version(block.VersionID(len(w.bytes)+1), data)
	view := proto.View{Entry: &catalog.Entry{Dirent: catalog.Dirent{Ino: block.Ino(len(w.views))}, Inode: catalog.Inode{Version: v}}}
	for _, h := range w.holders {
		view.Holders = append(view.Holders, h.ID)
	}
	w.bytes[v.ID], w.views = data, append(w.views, view)
	return view
}

func (w *world) Lookup(_ context.Context, key catalog.Key) (proto.View, error) {
	i := slices.IndexFunc(w.views, func(view proto.View) bool { return catalog.Self(view.Ino) == key })
	return w.views[i], nil
}

func (w *world) AwaitFirstPut(_ context.Context, file block.Ino) (proto.View, error) {
	return w.views[file], nil
}

func (w *world) CheckSynced(context.Context, block.Ino) (proto.View, error) {
	return proto.View{}, block.ErrIO
}

func (w *world) Cached(block.Ino) []proto.View { return slices.Clone(w.views) }
func (w *world) ReportWithoutOrders()          {}

func (w *world) Locate(_ context.Context, id block.VersionID) (locations []proto.Location, _ error) {
	if w.onLocate != nil {
		w.onLocate()
	}
	if w.bytes[id] == nil {
		return nil, block.ErrNotFound
	}
	for _, h := range w.holders {
		if !h.unlisted {
			locations = append(locations, proto.Location{Node: h.Node})
		}
	}
	return locations, nil
}

func (w *world) JoinSwarm(context.Context, block.VersionID) (relay *block.Node, _ error) {
	if w.inSwarm = true; w.relay != nil {
		relay = &w.relay.Node
	}
	return relay, nil
}

func (w *world) LeaveSwarm(block.VersionID) { w.inSwarm = false }

func (w *world) holder(id block.NodeID) *holder {
	return w.holders[slices.IndexFunc(w.holders, func(h *holder) bool { return h.ID == id })]
}

func (w *world) Member(id block.NodeID) (block.Node, bool) { return w.holder(id).Node, true }

func (w *world) Source(ctx context.Context, node block.Node, v block.Version, timeout time.Duration) Source {
	return w.sourceAt(ctx, w.holder(node.ID), v, timeout)
}

func (w *world) RelaySource(ctx context.Context, _ block.Node, v block.Version, timeout time.Duration) Source {
	return w.sourceAt(ctx, w.relay, v, timeout)
}

func (w *world) sourceAt(ctx context.Context, h *holder, v block.Version, timeout time.Duration) Source {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open++
	return &fakeSource{world: w, holder: h, ctx: ctx, timeout: timeout, data: w.bytes[v.ID]}
}

func (w *world) ReadBatch(node block.Node, versions []block.Version, p []byte) error {
	if w.onBatch != nil {
		w.onBatch()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches++
	clear(p)
	for _, v := range versions {
		if !w.holder(node.ID).damaged {
			copy(p, w.bytes[v.ID])
		}
		p = p[v.Size:]
	}
	return nil
}

func (w *world) ReportDamage(node block.Node, _ block.Version) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reported = append(w.reported, node.ID)
}

type fakeSource struct {
	world   *world
	holder  *holder
	ctx     context.Context
	timeout time.Duration
	data    []byte // nil if the version had gone when the source was made
}

func (s *fakeSource) Request(int64, int64, bool) error {
	switch {
	case s.holder.frozen:
		select {
		case <-s.ctx.Done():
		case <-time.After(s.timeout):
		}
		return block.ErrUnreachable
	case s.data == nil:
		return block.ErrNotFound
	}
	return s.holder.failure
}

func (s *fakeSource) ReadChunk(p []byte, offset int64) error {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	if s.holder.served += copy(p, s.data[offset:]); s.holder.damaged && offset > 0 {
		p[0]++
	}
	return nil
}

func (s *fakeSource) ReadPart(p []byte, offset int64) error { return s.ReadChunk(p, offset) }
func (s *fakeSource) Release()                              { s.Abort() }

func (s *fakeSource) Abort() {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	s.world.open--
}

// requireReads reads a version to its end, in pieces that straddle chunks.
func requireReads(t *testing.T, v *Version, want []byte) {
	t.Helper()
	buffer := make([]byte, 300_000)
	for offset := 0; offset <= len(want); offset += len(buffer) {
		n, err := v.ReadAt(t.Context(), buffer, int64(offset))
		require.NoError(t, err)
		require.True(t, bytes.Equal(want[offset:min(offset+len(buffer), len(want))], buffer[:n]), "wrong bytes from %d on", offset)
	}
}

func requireGets(t *testing.T, r *Reader, view proto.View, want []byte) {
	t.Helper()
	v, err := r.Get(t.Context(), view)
	require.NoError(t, err)
	defer v.Close()
	requireReads(t, v, want)
}
