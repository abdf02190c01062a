package kept

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALinkHasRoomForAnyNewFile(t *testing.T) {
	const longestLink = 255
	for _, name := range []string{"a", "two words\n+.-", "\xff\xfe", strings.Repeat("\xff", MaxNewName)} {
		file := NewFile{Dir: math.MaxInt64, Name: name, Mode: 0o107777, UID: math.MaxUint32, GID: math.MaxUint32}
		made := New(nil, Provenance{File: 1, Version: 3, New: file}, false, Extent{})
		require.LessOrEqual(t, len(strings.TrimPrefix(made.Path().Name, Dir+"/")), longestLink)
		found, ok := Parse(made.Path())
		require.True(t, ok)
		require.Equal(t, made, found)
	}
}

func TestALinkWithADamagedNewFileIsStillKept(t *testing.T) {
	link := New(nil, Provenance{File: 1, Version: 3, New: NewFile{Dir: 2, Name: "name"}}, false, Extent{}).Path()
	link.Name += "*"
	found, ok := Parse(link)
	require.True(t, ok)
	require.Equal(t, Provenance{File: 1, Version: 3}, found.Provenance)
}
