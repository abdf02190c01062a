package read

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/storetest"
	"github.com/blockfs/blockfs/store"
)

const roomy = 64 * chunk

func TestASmallBlockIsFetchedWholeAndThenIsLocal(t *testing.T) {
	w, r := withStore(t, roomy)
	a, data := w.addHolder("a", "here"), storetest.Random(2*chunk)
	view := w.publish(data)
	for range 2 {
		v, err := r.Get(t.Context(), view)
		require.NoError(t, err)
		require.NotNil(t, v.LocalFile())
		r.CountHit(v)
		v.Share().Close()
		requireReads(t, v, data)
		v.Close()
	}
	require.Equal(t, len(data), a.served)
	storetest.RequireCopy(t, w.cfg.Store, view.Version, block.Cached)
	once := block.Count{Blocks: 1, Bytes: 2 * chunk}
	require.Equal(t, block.Hits{Remote: once, Disk: once}, w.cfg.Counters.Load(w.cfg.Store).Hits)
}

func TestReadersOfALargeBlockShareOneFetch(t *testing.T) {
	w, r := withStore(t, roomy)
	a, data := w.addHolder("a", "here"), storetest.Random(12*chunk)
	view := w.publish(data)
	first, err := r.Get(t.Context(), view)
	require.NoError(t, err)
	defer first.Close()
	require.True(t, first.IsFetching())
	require.Zero(t, a.served)

	var readers errgroup.Group
	for range 4 {
		readers.Go(func() error {
			v, err := r.Get(t.Context(), view)
			if err != nil {
				return err
			}
			defer v.Close()
			_, err = v.ReadAt(t.Context(), make([]byte, len(data)), 0)
			return err
		})
	}
	require.NoError(t, readers.Wait())
	requireReads(t, first, data)
	require.Equal(t, len(data), a.served)
	storetest.RequireCopy(t, w.cfg.Store, view.Version, block.Cached)
}

func TestAPartlyReadBlockLeavesNoCopy(t *testing.T) {
	w, r := withStore(t, roomy)
	a := w.addHolder("a", "here")
	v, err := r.Get(t.Context(), w.publish(storetest.Random(large)))
	require.NoError(t, err)
	_, err = v.ReadAt(t.Context(), make([]byte, 10), 3*chunk)
	require.NoError(t, err)
	v.Close()
	require.Equal(t, chunk, a.served)
	require.Empty(t, w.cfg.Store.Versions())
}

func TestWithNoRoomEachChunkStillComesOnce(t *testing.T) {
	w, r := withStore(t, chunk)
	a, data := w.addHolder("a", "here"), storetest.Random(large)
	view := w.publish(data)
	requireGets(t, r, view, data)
	require.Equal(t, large, a.served)
	require.ErrorIs(t, r.Warm(t.Context(), view), block.ErrNoSpace)
}

func TestGetFollowsTheFileToItsCurrentVersion(t *testing.T) {
	w, r := withStore(t, roomy)
	w.addHolder("a", "here")
	view := w.publish([]byte("new"))
	stale, firstPut, synced := *view.Entry, *view.Entry, *view.Entry
	stale.Version.ID, firstPut.Version, firstPut.FirstPut, synced.SyncedDraft = 99, block.Version{}, true, "away"
	requireGets(t, r, proto.View{Entry: &stale}, []byte("new"))
	requireGets(t, r, proto.View{Entry: &firstPut}, []byte("new"))
	_, err := r.Get(t.Context(), proto.View{Entry: &synced})
	require.ErrorIs(t, err, block.ErrIO, "even though it has a copy")

	w.views[0].Entry = &stale
	_, err = r.Get(t.Context(), w.views[0])
	require.ErrorContains(t, err, "the catalog does not know version")
}

func TestARangeMovesOnlyItsOwnBytes(t *testing.T) {
	w, r := withStore(t, roomy)
	a, data := w.addHolder("a", "here"), storetest.Random(large)
	const start, size = chunk - 10, chunk + 30
	v, err := r.OpenRange(t.Context(), w.publish(data), start, &catalog.Entry{Inode: catalog.Inode{Version: block.Version{Size: size}}})
	require.NoError(t, err)
	defer v.Close()
	requireReads(t, v, data[start:][:size])
	require.Equal(t, size, a.served)
	require.Empty(t, w.cfg.Store.Versions())
}

func TestARelayFetchesWhatItIsAskedFor(t *testing.T) {
	w, r := withStore(t, roomy)
	w.addHolder("a", "here")
	data := storetest.Random(20 * chunk)
	view := w.publish(data)
	v, err := r.Get(t.Context(), view)
	require.NoError(t, err)
	_, ok := r.OpenRelay(view.Version.ID)
	require.False(t, ok, "it is not in the swarm yet")

	_, err = v.ReadAt(t.Context(), make([]byte, 2*chunk), 0)
	require.NoError(t, err)
	relay, ok := r.OpenRelay(view.Version.ID)
	require.True(t, ok)
	defer relay.Close()
	v.Close()
	got := make([]byte, len(data))
	require.NoError(t, relay.Send(0, view.Version.Size, func(file *os.File, offset, length int64) error {
		_, err := file.ReadAt(got[offset:][:length], offset)
		return err
	}))
	require.True(t, bytes.Equal(data, got))
}

func TestDownloadSkipsHolesAndIsPaced(t *testing.T) {
	w, r := withStore(t, roomy)
	a := w.addHolder("a", "here")
	view := w.publish(slices.Concat(storetest.Random(chunk), make([]byte, chunk), storetest.Random(5)))
	v, paced := view.Version, 0
	to := storetest.Write(t, w.cfg.Store, store.Spec{Version: v.ID, Level: v.Level}, nil)
	require.NoError(t, r.Download(t.Context(), to, v, view.Holders, func(bytes int) error { paced += bytes; return nil }))
	require.NoError(t, to.Seal(v.ID))
	storetest.RequireCopy(t, w.cfg.Store, v, block.Replica)
	require.Equal(t, chunk+5, a.served)
	require.Equal(t, chunk+5, paced)
}
