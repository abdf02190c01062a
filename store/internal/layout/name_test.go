package layout

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNamesOnDisk(t *testing.T) {
	const id = 0x0000_0300_0000_002a
	for variant, want := range map[Variant]string{Final: "0f/000003000000002a", Ungrouped: "6e/000003000000002a", 17: "0f/000003000000002a.17.tmp"} {
		name := Name{id, variant}
		require.Equal(t, want, name.String())
		parsed, isReplica := ParseReplica(want)
		require.Equal(t, !isReplica, IsTemp(want))
		if variant != 17 {
			require.Equal(t, name, parsed)
		}
	}
	for _, stray := range []string{"10/000003000000002a", "0f/3000000002a", "0f/notes"} {
		_, ok := ParseReplica(stray)
		require.False(t, ok, stray)
	}
}

func TestTemporaryVariantsSkipTheFinalOnes(t *testing.T) {
	require.EqualValues(t, 1, Final.NextTemp())
	require.Equal(t, Ungrouped-1, (Ungrouped - 2).NextTemp())
	require.EqualValues(t, 1, (Ungrouped - 1).NextTemp())
}
