package master

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// manyBlocks is several times what a scan does in one go.
const manyBlocks = 4000

// fill gives a member blocks in a new directory, straight through the journal.
func (c *cluster) fill(holder *member, count int) (dir block.Ino, files []block.Ino) {
	create := holder.creation("dir")
	create.Mode = syscall.S_IFDIR
	holder.change(catalog.Op{Create: create})
	level, err := block.ParseLevel("DISK_ONLY")
	require.NoError(c.t, err)
	for i := range count {
		file, id := holder.creation(fmt.Sprint(i)), block.VersionID(holder.NewID())
		file.At.Dir, files = create.Ino, append(files, file.Ino)
		for _, op := range []catalog.Op{
			{Create: file},
			{Prepare: &catalog.Prepare{Ino: file.Ino, Pending: catalog.Pending{Version: block.Version{ID: id, Level: level}}}},
			{Resolve: &catalog.Resolve{Ino: file.Ino, Version: id, Publish: true}},
		} {
			require.NoError(c.t, c.server.leading.Load().journal.Apply(catalog.NewTxn(0, op)).Err)
		}
		holder.copies.Set(block.Copy{Version: id, Tiers: block.Disk})
	}
	holder.Copies.Report()
	return create.Ino, files
}

// requireYields repeats a scan until another user of the master's lock has seen it part done.
func (c *cluster) requireYields(scan func(), progress func(*Leader) int) {
	c.t.Helper()
	for deadline, seen := time.Now().Add(testPatience), false; !seen; {
		require.True(c.t, time.Now().Before(deadline), "the scan holds the lock throughout")
		done := make(stage)
		go func() {
			defer done.reach()
			scan()
		}()
		for !done.reached() {
			c.inspect(func(l *Leader) { seen = seen || progress(l) > 0 && progress(l) < manyBlocks })
		}
	}
}

func TestPinningATreeLetsOtherCallsIn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	holder, other := c.join("holder"), c.join("other")
	dir, _ := c.fill(holder, manyBlocks)
	pinned := false
	c.requireYields(func() {
		pinned = !pinned
		if _, err := other.Names.Change(t.Context(), catalog.Op{SetPin: &catalog.SetPin{Ino: dir, Pinned: pinned}}); assert.NoError(t, err) {
			assert.NoError(t, other.Copies.AwaitPins(t.Context()))
		}
	}, func(l *Leader) int { return l.pinner.locations.PinOrders() })
	c.inspect(func(l *Leader) {
		require.Equal(t, manyBlocks, l.pinner.locations.CountOn("holder"))
		for id := range l.pinner.locations.On("holder") {
			held, _ := l.pinner.locations.Get("holder", id)
			require.Equal(t, pinned, held.Pinned)
		}
	})
}

func TestDrainingLetsOtherCallsIn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.join("master")
	holder := c.join("holder")
	for range manyBlocks { // replicas of open drafts, which no repair moves
		id := block.VersionID(holder.NewID())
		c.inspect(func(l *Leader) { l.drainer.claims.Protect(id) })
		holder.copies.Set(block.Copy{Version: id, Tiers: block.Disk})
	}
	holder.Copies.Report()
	c.requireYields(func() {
		c.inspect(func(l *Leader) { l.drainer.replication.endDrainLocked("holder") })
		if progress, err := holder.Admin.Drain(t.Context(), "holder"); assert.NoError(t, err) {
			assert.Equal(t, manyBlocks, progress.Blocks)
		}
	}, func(l *Leader) int {
		if d := l.drainer.drains.Get("holder"); d != nil {
			return d.CountDependents()
		}
		return 0
	})
}

func TestADrainWaitsForACopyThatArrivesAfterItsScan(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	leaving, writer := c.join("leaving"), c.join("master")
	own := leaving.beginPut("own")
	_, err := writer.Admin.Drain(t.Context(), "leaving")
	require.NoError(t, err)
	leaving.copies.Set(block.Copy{Version: writer.beginPut("late").Version, Tiers: block.Disk})
	leaving.Copies.Report()
	require.NoError(t, leaving.Claims.Release(t.Context(), own, false))
	progress, err := writer.Admin.Drain(t.Context(), "leaving")
	require.NoError(t, err)
	require.Equal(t, proto.DrainProgress{Node: progress.Node, Blocks: 1}, progress)
}

func TestAnEvictionDoesNotWaitForABacklogOfExpiries(t *testing.T) {
	l := newBareLeader(t, "a")
	a := l.join("a")
	memoryOnly, err := block.ParseLevel("MEMORY_ONLY")
	require.NoError(t, err)
	copies := l.fill(a, 4, memoryOnly)
	evicted, expired := copies[0], copies[1:]
	for _, c := range expired {
		ttl := &catalog.SetTTL{Ino: l.term.catalog.FileOf(c.Version).Ino, TTL: &block.TTL{Span: time.Second}}
		require.NoError(t, l.term.catalog.Apply(catalog.NewTxn(0, catalog.Op{SetTTL: ttl})).Err)
	}
	left := func() int { return int(l.term.catalog.Get(catalog.Self(block.Root)).Children) }
	l.fake.during = func() { // the first expiry, which holds up the rest
		l.fake.during = nil
		require.NoError(t, l.heartbeats.copies.record(a, []block.Copy{{Version: evicted.Version}}))
		_, err := l.cleaner.removeEvicted(a, proto.None{})
		require.NoError(t, err)
		require.False(t, l.term.catalog.Has(evicted.Version))
		require.Equal(t, len(expired), left())
	}
	l.cleaner.removeExpired()
	require.Zero(t, left())
}

func TestAnEvictedNameIsGoneOnceTheEvictionIsReported(t *testing.T) {
	t.Parallel()
	a := newCluster(t).join("a")
	for _, losesLink := range []bool{false, true} {
		evicted := a.put("evicted", "MEMORY_ONLY").Version
		a.Copies.Report()
		a.copies.Drop(evicted)
		if losesLink {
			a.Reregister() // its full report then leaves the copy out
		}
		require.NoError(t, a.Copies.ReportEvictions(t.Context()))
		require.Nil(t, a.find("evicted"))
	}
}
