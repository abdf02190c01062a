package reports

import (
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// fixture is a catalog, and a Cluster of one node.
type fixture struct {
	*Reporter
	t      *testing.T
	copies map[block.VersionID]block.Tiers
	nodes  int
	delay  time.Duration // of each Count
	lastID uint64
}

func newFixture(t *testing.T) *fixture {
	s := &fixture{t: t, copies: map[block.VersionID]block.Tiers{}, nodes: 1, lastID: 1 << catalog.RunShift}
	s.Reporter = New(catalog.New(), s)
	require.NoError(t, s.catalog.Apply(catalog.NewTxn(0, catalog.Op{Start: &catalog.Start{Node: "a"}})).Err)
	return s
}

func (s *fixture) Count(e *catalog.Entry) CopyCount {
	time.Sleep(s.delay)
	count := CopyCount{Wanted: min(e.Version.Level.Replicas(), s.nodes)}
	if tiers := s.copies[e.Version.ID]; tiers != 0 {
		count.Add(tiers, block.Replica)
	}
	return count
}

func (s *fixture) Find(e *catalog.Entry) (found Whereabouts) {
	if tiers := s.copies[e.Version.ID]; tiers != 0 {
		found.Copies = []proto.CopySummary{{Node: "a", Tiers: tiers, Role: block.Replica}}
	}
	return found
}

func (s *fixture) create(dir block.Ino, name string, mode uint32) block.Ino {
	s.lastID += 2
	create := catalog.Create{At: catalog.Key{Dir: dir, Name: name}, Ino: block.Ino(s.lastID), Mode: mode}
	require.NoError(s.t, s.catalog.Apply(catalog.NewTxn(0, catalog.Op{Create: &create})).Err)
	return create.Ino
}

func (s *fixture) put(dir block.Ino, name string, size int64, level block.Level, tiers block.Tiers) {
	ino := s.create(dir, name, syscall.S_IFREG)
	v := block.Version{ID: block.VersionID(ino + 1), Level: level, Size: size, Sums: block.MakeSums(size)}
	require.NoError(s.t, s.catalog.Apply(catalog.NewTxn(0, catalog.Op{Prepare: &catalog.Prepare{Ino: ino, Pending: catalog.Pending{Version: v}}})).Err)
	require.NoError(s.t, s.catalog.Apply(catalog.NewTxn(0, catalog.Op{Resolve: &catalog.Resolve{Ino: ino, Version: v.ID, Publish: true}})).Err)
	s.copies[v.ID] = tiers
}

func (s *fixture) look() proto.Overview {
	overview, err := s.Overview()
	require.NoError(s.t, err)
	return overview
}

func TestAnOverviewSumsUpGroupsAndDirectories(t *testing.T) {
	const one, two = block.DefaultLevel, block.DefaultLevel + 1
	s := newFixture(t)
	job := s.create(block.Root, "job", syscall.S_IFDIR)
	s.put(block.Root, "rdd_1_0", 5, one, block.Disk)
	s.put(job, "rdd_1_0", 100, one, block.Memory|block.Disk)
	s.put(job, "rdd_01_1", 200, one, block.Disk)
	s.put(job, "rdd_1_2", 400, one, 0)
	s.put(job, "notes", 30, two, block.Disk)

	o, rdd := s.look(), block.Group{Family: block.RDDs, Number: 1}
	require.Equal(t, proto.Census{Blocks: 5, Bytes: 735, Replicated: 1, UnderReplicated: 1, Lost: 1}, o.Census)
	require.Equal(t, proto.Largest{Total: 2, Top: []proto.Collection{
		{Census: proto.Census{Blocks: 3, Bytes: 700, Lost: 1}, Path: "/job/", Group: rdd, Level: one, Cached: 1, Stored: block.Space{Memory: 100, Disk: 300}, Dir: job},
		{Census: proto.Census{Blocks: 1, Bytes: 5}, Path: "/", Group: rdd, Level: one, Stored: block.Space{Disk: 5}, Dir: block.Root},
	}}, o.Groups)
	require.Equal(t, proto.Collection{
		Census: proto.Census{Blocks: 4, Bytes: 730, Replicated: 1, UnderReplicated: 1, Lost: 1},
		Path:   "/job/", Cached: 1, Stored: block.Space{Memory: 100, Disk: 330}, Dir: job,
	}, o.Directories.Top[0])
	require.Equal(t, []proto.BlockSummary{{Path: "/job/rdd_1_2", Size: 400, Level: one}}, o.LostBlocks)
	require.Equal(t, []proto.BlockSummary{{Path: "/job/notes", Size: 30, Level: two, Holders: 1, Copies: []proto.CopySummary{{Node: "a", Tiers: block.Disk, Role: block.Replica}}}}, o.ShortBlocks)
}

func TestListsAreBoundedAndKeepTheLargest(t *testing.T) {
	const count = 5 * maxShown
	s := newFixture(t)
	for n := range count {
		s.put(s.create(block.Root, fmt.Sprint("Dir", n), syscall.S_IFDIR), "rdd_0_0", int64(1+n*7%count), block.DefaultLevel, 0)
	}
	o := s.look()
	for _, largest := range []proto.Largest{o.Groups, o.Directories} {
		require.Equal(t, count, largest.Total)
		require.Len(t, largest.Top, maxShown)
		for i, c := range largest.Top {
			require.EqualValues(t, count-i, c.Bytes)
		}
	}
	require.Len(t, o.LostBlocks, maxShown)
	require.Equal(t, count, o.Lost)

	all := s.search("rdd")
	require.Len(t, all.Blocks, maxShown)
	require.True(t, all.More)
	require.Equal(t, proto.SearchResult{Blocks: []proto.BlockSummary{{Path: "/Dir42/rdd_0_0", Size: 295, Level: block.DefaultLevel}}}, s.search("dir42/rd"))
}

func TestCallersShareAnOverview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		require.Zero(t, s.look().Blocks)
		s.put(block.Root, "x", 1, block.DefaultLevel, block.Disk)
		time.Sleep(minOverviewLife / 2)
		require.Equal(t, proto.Overview{Age: minOverviewLife / 2}, s.look())
		time.Sleep(minOverviewLife)
		require.Equal(t, 1, s.look().Blocks)
	})
}

func TestOneStalledOverviewDoesNotHideALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		s.put(block.Root, "x", 1, block.DefaultLevel, block.Disk)
		s.look()
		time.Sleep(2 * minOverviewLife)
		s.delay = 5 * time.Second
		require.Zero(t, s.look().Lost)

		s.delay = 0
		clear(s.copies)
		time.Sleep(2 * minOverviewLife)
		require.Equal(t, 1, s.look().Lost)
	})
}

func TestOverviewsThatAreAlwaysSlowAreMadeSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		s.put(block.Root, "x", 1, block.DefaultLevel, block.Disk)
		s.delay = time.Second
		s.look()
		time.Sleep(2 * minOverviewLife)
		s.look()

		time.Sleep((overviewLifeFactor - 1) * s.delay)
		require.Equal(t, overviewLifeFactor*s.delay, s.look().Age)
	})
}
