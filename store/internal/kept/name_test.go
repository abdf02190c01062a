package kept

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volume"
)

func TestKeptNamesSayWhatTheirBytesHaveSurvived(t *testing.T) {
	const prefix = "kept/0000000000000011-0000000000000022"
	released := Provenance{File: 0x11, Base: 0x22}
	whole := Provenance{File: 0x11, Base: 0x22, Version: 0x33, Missing: 2 * block.ChunkSize}
	mapped := whole
	mapped.Mapped = true
	for name, want := range map[string]Draft{
		prefix: {Provenance: released, Synced: true}, // disk format 2
		prefix + "-0000000000000033-200000-synced":       {Provenance: whole, Synced: true},
		prefix + "-0000000000000033-200000-mapped":       {Provenance: mapped},
		prefix + "-0000000000000033-200000-" + bootTag(): {Provenance: whole},
		prefix + "-0000000000000033-200000-0":            {Provenance: whole, MayBeTorn: true},
		prefix + "-0000000000000033-200000-":             {Provenance: whole, MayBeTorn: true},
	} {
		want.path = volume.Path{Name: name}
		kept, ok := Parse(want.path)
		require.True(t, ok, name)
		require.Equal(t, want, kept, name)
	}
	for _, name := range []string{"kept/notes", "kept/0000000000000011", prefix + "-0000000000000033-7-synced"} {
		_, ok := Parse(volume.Path{Name: name})
		require.False(t, ok, name)
	}
}

func TestNewDescribesWhatParseWillFind(t *testing.T) {
	for _, synced := range []bool{false, true} {
		for _, mapped := range []bool{false, true} {
			for _, extent := range []Extent{{}, {IsPrefix: true}, {IsPrefix: true, Size: 0x1234}} {
				made := New(nil, Provenance{File: 1, Base: 2, Version: 3, Missing: block.ChunkSize, Mapped: mapped}, synced, extent)
				found, ok := Parse(made.Path())
				require.True(t, ok)
				require.Equal(t, made, found)
			}
		}
	}
	prefix := New(nil, Provenance{File: 1, Base: 2, Version: 3}, true, Extent{IsPrefix: true, Size: 0x1234})
	require.Equal(t, "kept/first-1234-0000000000000001-0000000000000002-0000000000000003-0-synced", prefix.Path().Name)
}
