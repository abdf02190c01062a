package index

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestDiskTablePicksTheRoomiestDiskThatAnswers(t *testing.T) {
	const budget = 1 << 20
	table := newDiskTable([]int64{budget, 2 * budget})
	var volumes []*Volume
	for number, d := range table.all {
		volumes = append(volumes, &Volume{account: &account{tier: block.Disk, budget: d.budget, measured: plenty}, device: &fakeDevice{}})
		table.attach(number, volumes[number])
	}
	small, large := volumes[0], volumes[1]
	requirePicks := func(want *Volume, avoid ...*Volume) {
		t.Helper()
		v, err := table.pick(Spec{}, page, avoid)
		require.NoError(t, err)
		require.Same(t, want, v)
	}
	requirePicks(large)
	requirePicks(small, large)
	setHung(large, true)
	requirePicks(small)
	setHung(small, true)
	requirePicks(large)

	gone := errors.New("gone")
	require.Same(t, large, table.detach(1, gone).volume)
	require.Equal(t, gone, table.detach(1, gone).problem)
	require.Equal(t, []DiskStatus{{Hung, small, nil}, {OutOfService, nil, gone}}, table.describe())
	require.EqualValues(t, 3*budget, table.capacity())
	requirePicks(small)
	_, err := table.pick(Spec{}, 2*budget, nil)
	require.ErrorIs(t, err, block.ErrNoSpace)

	table.detach(0, gone)
	_, err = table.pick(Spec{}, page, nil)
	require.ErrorIs(t, err, block.ErrIO)
}
