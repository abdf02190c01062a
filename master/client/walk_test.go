package client

import (
	"context"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// BeWalking makes the next listing part of a long walk, however slow the machine is.
func (n *Names) BeWalking() {
	n.walk.mu.Lock()
	defer n.walk.mu.Unlock()
	n.walk.lastStep, n.walk.credit = time.Now().Add(time.Hour), 2*proto.MaxDirsPerCall
}

// These are for the tests with a real master.
func (n *Names) IsListed(dir block.Ino) bool                     { return n.cache.names.IsListed(dir) }
func (n *Names) Prefetch(ctx context.Context, dirs ...block.Ino) { n.prefetch(ctx, dirs) }

func directory(ino block.Ino) *catalog.Entry {
	e := new(catalog.Entry)
	e.Ino, e.Mode = ino, syscall.S_IFDIR
	return e
}

func TestOnlyAWalkPrefetchesAndOnlyAFewSmallDirectories(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var entries []*catalog.Entry
		for i := range block.Ino(2 * maxQueuedDirs) {
			entries = append(entries, directory(1+i))
		}
		entries[0].Mode, entries[1].Children = syscall.S_IFREG, maxPrefetchEntries+1
		w := newWalkDetector(func(dir block.Ino) bool { return dir == 4 })
		w.listed(entries, fromLeader)
		require.Empty(t, w.take(), "one listing is no walk")

		w.listed(entries, fromLeader)
		require.Len(t, w.queue, maxQueuedDirs)
		require.Equal(t, []block.Ino{3, 5, 6, 7, 8, 9, 10, 11}, w.take())
		require.Empty(t, w.take(), "the walk has earned no more")

		time.Sleep(maxWalkGap)
		w.listed(entries, fromCache)
		w.listed(entries, fromCache)
		require.Empty(t, w.take(), "cached listings start no walk")
	})
}

func TestCloseEndsAWalk(t *testing.T) {
	f, calls := newFakeLeader(t), make(chan struct{}, 2)
	closing, beginClose := context.WithCancel(t.Context())
	stop := f.stop
	f.stop = func() { stop(); beginClose() }
	var returned atomic.Bool
	answer(f, proto.ListEachCall, func([]block.Ino) ([]proto.NamesReply, error) {
		calls <- struct{}{}
		<-closing.Done()
		returned.Store(true)
		return nil, nil
	})
	f.Names.BeWalking()
	f.Names.walk.listed([]*catalog.Entry{directory(2), directory(3)}, fromLeader)
	<-calls
	f.Close()
	require.True(t, returned.Load(), "a listing outlives the client")
	require.Empty(t, calls)
}
