package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

var (
	inMemory = Spec{Level: memoryOnly}
	cached   = Spec{Level: memoryOnly, Role: block.Cached}
)

// fillMemory makes a store whose memory is full, with a page for each spec.
func fillMemory(t *testing.T, specs ...Spec) (*fixture, []block.Version) {
	f := newFixture(t, block.Space{Memory: int64(len(specs)) * page})
	var versions []block.Version
	for _, spec := range specs {
		versions = append(versions, f.put(spec, random(page)))
	}
	return f, versions
}

func (f *fixture) requireTiers(versions []block.Version, want ...string) {
	var got []string
	for _, v := range versions {
		got = append(got, f.State(v.ID).Tiers.String())
	}
	require.Equal(f.t, want, got)
}

func (f *fixture) requireNoRoom(spec Spec, size int) {
	_, err := f.tryPut(spec, random(size))
	require.ErrorIs(f.t, err, block.ErrNoSpace)
}

func TestLeastRecentlyUsedIsEvicted(t *testing.T) {
	f, v := fillMemory(t, inMemory, inMemory, inMemory)
	f.reader(v[0]).Close()
	f.put(inMemory, random(page))
	f.requireTiers(v, "memory", "", "memory")
	require.EqualValues(t, 1, f.DroppedReplicas())
}

func TestCachedCopiesGoFirstThenTheReplacedVersion(t *testing.T) {
	f, v := fillMemory(t, inMemory, inMemory, cached)
	f.put(Spec{Level: memoryOnly, Replaces: v[1].ID}, random(page))
	f.requireTiers(v, "memory", "memory", "")
	f.put(Spec{Level: memoryOnly, Replaces: v[1].ID}, random(page))
	f.requireTiers(v, "memory", "", "")
}

func TestCachedCopyNeverDisplacesAReplica(t *testing.T) {
	f, v := fillMemory(t, inMemory, Spec{Level: memoryAndDisk})
	f.requireNoRoom(cached, page)
	spilled := f.put(Spec{Level: memoryAndDisk, Role: block.Cached}, random(page))
	f.requireTiers(append(v, spilled), "memory", "memory,disk", "disk")
}

func TestOpenCopyIsSparedAndCountsUntilClosed(t *testing.T) {
	f, v := fillMemory(t, inMemory, inMemory)
	r := f.reader(v[0])
	f.reader(v[1]).Close()
	f.put(inMemory, random(page))
	f.requireTiers(v, "memory", "")

	f.Drop(v[0].ID)
	require.EqualValues(t, 2*page, f.Usage().Used.Memory)
	r.Close()
	require.EqualValues(t, page, f.Usage().Used.Memory)
}

func TestPartitionNeverEvictsItsOwnRDD(t *testing.T) {
	ours, theirs := Spec{Level: memoryOnly, RDD: block.RDD{Dir: 1, Number: 3}}, Spec{Level: memoryOnly, RDD: block.RDD{Dir: 2, Number: 3}}
	f, v := fillMemory(t, ours, theirs, ours)
	f.put(ours, random(page))
	f.requireNoRoom(ours, page)
	f.requireTiers(v, "memory", "", "memory")
	f.put(theirs, random(page))
	f.requireTiers(v, "", "", "memory")
}

func TestNothingIsEvictedForWhatCannotFit(t *testing.T) {
	f, v := fillMemory(t, cached, inMemory, inMemory)
	f.requireNoRoom(inMemory, 3*page+1)
	defer f.reader(v[2]).Close()
	f.requireNoRoom(Spec{Level: memoryOnly, Replaces: v[1].ID}, 3*page)
	f.requireTiers(v, "memory", "memory", "memory")
	require.Len(t, f.files(block.Memory), 3)
}

func TestReplicaOnDiskLeavesMemoryAndAReadBringsItBack(t *testing.T) {
	f, v := fillMemory(t, Spec{Level: memoryAndDisk})
	v = append(v, f.put(Spec{Level: memoryAndDisk}, random(page)), f.put(Spec{Level: diskOnly}, random(page)))
	f.requireTiers(v, "disk", "memory,disk", "disk")
	f.reader(v[0]).Close()
	f.reader(v[2]).Close()
	f.requireTiers(v, "memory,disk", "disk", "disk")
	require.Zero(t, f.DroppedReplicas())
}

func TestFullDiskEvictsOnlyCachedCopies(t *testing.T) {
	f, onDisk := newFixture(t, block.Space{Disk: 8 * page}), Spec{Level: diskOnly}
	v := []block.Version{f.put(onDisk, random(page)), f.put(Spec{Level: diskOnly, Role: block.Cached}, random(page))}
	f.requireNoRoom(onDisk, 8*page)
	f.requireTiers(v, "disk", "disk")
	f.put(onDisk, random(7*page))
	f.requireNoRoom(onDisk, 1)
	f.requireTiers(v, "disk", "")
}
