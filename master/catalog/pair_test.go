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
