package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestKeptNamesSayWhatTheirBytesHaveSurvived(t *testing.T) {
	const prefix = "kept/0000000000000011-0000000000000022"
	released := Provenance{File: 0x11, Base: 0x22}
	whole := Provenance{File: 0x11, Base: 0x22, Version: 0x33, Missing: 2 * block.ChunkSize}
	mapped := whole
	mapped.Mapped = true
	for name, want := range map[string]KeptDraft{
		prefix: {Provenance: released, Synced: true}, // disk format 2
		prefix + "-0000000000000033-200000-synced":       {Provenance: whole, Synced: true},
		prefix + "-0000000000000033-200000-mapped":       {Provenance: mapped},
		prefix + "-0000000000000033-200000-" + bootTag(): {Provenance: whole},
		prefix + "-0000000000000033-200000-0":            {Provenance: whole, MayBeTorn: true},
		prefix + "-0000000000000033-200000-":             {Provenance: whole, MayBeTorn: true},
	} {
		want.at = place{name: name}
		kept, ok := parseKept(want.at)
		require.True(t, ok, name)
		require.Equal(t, want, kept, name)
	}
	for _, name := range []string{"kept/notes", "kept/0000000000000011", prefix + "-0000000000000033-7-synced"} {
		_, ok := parseKept(place{name: name})
		require.False(t, ok, name)
	}
}
