package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/catalog"
)

var data, index = inRoot("shuffle_1_2_0.data"), inRoot("shuffle_1_2_0.index")

func (f *fixture) paired() bool {
	return f.Get(data) != nil && f.Get(index) != nil && catalog.Paired(f.Get(data), f.Get(index))
}

// commit publishes both files as `shuffle write` does.
func (f *fixture) commit() {
	last := f.prepare(index, catalog.Pending{})
	f.publish(f.prepare(data, catalog.Pending{Needs: last}))
	f.publish(last)
}

func TestOnlyFilesOfOneAttemptArePaired(t *testing.T) {
	const attempts = 3
	// Two bits for each attempt: which file comes first, and whether by rename.
	for choices := range 1 << (2 * attempts) {
		f := newFixture(t)
		for attempt := range attempts {
			order, renamed := []catalog.Key{data, index}, choices>>(2*attempt)&2 != 0
			if choices>>(2*attempt)&1 != 0 {
				order = []catalog.Key{index, data}
			}
			for i, at := range order {
				if renamed {
					f.rename(f.put(inRoot("temp")).Key(), at)
				} else {
					f.put(at)
				}
				f.changeLevel(order[0])
				f.restore()
				require.Equal(t, i == 1, f.paired(), "choices %06b, attempt %d, after %s", choices, attempt, at.Name)
			}
		}
	}
}

func TestCommitIsPairedWhateverCameBefore(t *testing.T) {
	for name, before := range map[string][]catalog.Key{
		"nothing": nil, "an attempt": {data, index}, "only data": {data}, "only an index": {index},
		"an attempt, then data": {data, index, data}, "an attempt, then an index": {data, index, index},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, at := range before {
				f.put(at)
			}
			for range 2 {
				f.commit()
				require.True(t, f.paired())
			}
			f.put(index)
			require.False(t, f.paired())
		})
	}
}

func TestFileOfADeadAttemptIsNotPaired(t *testing.T) {
	const uuid = ".0a1b2c3d-0a1b-4c3d-8e5f-0a1b2c3d4e5f"
	byRename := func(suffix string) func(*fixture, catalog.Key, catalog.Key) func() {
		return func(f *fixture, stray, other catalog.Key) func() {
			waiting := f.put(inRoot(stray.Name + suffix)).Key()
			f.rename(f.put(inRoot(other.Name+suffix)).Key(), other)
			return func() {
				f.do(catalog.Op{Remove: &catalog.Remove{At: stray}})
				f.rename(waiting, stray)
			}
		}
	}
	// Each retry commits the other file, and returns the step that replaces the stray one.
	for name, retry := range map[string]func(f *fixture, stray, other catalog.Key) func(){
		"as Spark commits": byRename(uuid),
		"by .tmp files":    byRename(".tmp"),
		"in another run": func(f *fixture, stray, other catalog.Key) func() {
			f.now += 1 << catalog.RunShift
			f.put(other)
			return func() { f.put(stray) }
		},
		"with both files open": func(f *fixture, stray, other catalog.Key) func() {
			f.seen = &catalog.Observed{Rewritten: f.Get(stray).BytesID}
			f.put(other)
			return func() { f.put(stray) }
		},
	} {
		for _, order := range [][2]catalog.Key{{data, index}, {index, data}} {
			t.Run(name+", over "+order[0].Name, func(t *testing.T) {
				f := newFixture(t)
				f.put(order[0])
				finish := retry(f, order[0], order[1])
				require.False(t, f.paired())
				finish()
				require.True(t, f.paired())
			})
		}
	}
}

func TestOtherNeighboursDoNotPreventAPair(t *testing.T) {
	f := newFixture(t)
	f.put(inRoot(data.Name + ".tmp")) // left by an earlier attempt
	f.put(data)
	f.put(inRoot(data.Name + ".sha256"))
	f.put(index)
	require.True(t, f.paired())
}

func TestMovedFileKeepsItsPartner(t *testing.T) {
	otherData, otherIndex := inRoot("shuffle_1_3_0.data"), inRoot("shuffle_1_3_0.index")
	f := newFixture(t)
	f.put(otherData)
	f.put(otherIndex)
	f.put(index)
	f.rename(otherData, data)
	require.False(t, f.paired())
	f.rename(otherIndex, index)
	require.True(t, f.paired())
}

func TestOperationsOfFormat1PairAsTheyDid(t *testing.T) {
	f := newFixture(t)
	f.seen = nil
	f.put(data)
	f.now += 1 << catalog.RunShift
	f.put(index)
	require.True(t, f.paired())
}
