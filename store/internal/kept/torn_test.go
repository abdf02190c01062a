package kept

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

func TestPagesThatAPowerCutMayHaveLostAreFound(t *testing.T) {
	const page = layout.PageSize
	text := func(n int) []byte { return bytes.Repeat([]byte("x"), n) }
	for name, c := range map[string]struct {
		data []byte
		from int64
		lost bool
	}{
		"whole":                   {text(2*page + 10), 0, false},
		"zeros across two pages":  {slices.Concat(text(1), make([]byte, page), text(page)), 0, false},
		"middle page":             {slices.Concat(text(page), make([]byte, page), text(10)), 0, true},
		"short last page":         {slices.Concat(text(page), make([]byte, 10)), 0, true},
		"rest of the base's page": {slices.Concat(text(10), make([]byte, page-10), text(10)), 10, true},
		"only in the base":        {slices.Concat(make([]byte, page), text(10)), page, false},
	} {
		draft := New(volumetest.Open(t), Provenance{File: 7}, false, Extent{})
		volumetest.Write(t, draft.Path(), c.data)
		lost, err := draft.HasZeroPage(c.from)
		require.NoError(t, err)
		require.Equal(t, c.lost, lost, name)
	}
}
