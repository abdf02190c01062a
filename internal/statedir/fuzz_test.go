package statedir_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/statedir"
)

// A marker is read only if it has our format and a value, and then as it is
// written again. Otherwise the error names the file.
func FuzzMarker(f *testing.F) {
	type state struct {
		Node  string
		Run   uint64
		Peers []string
	}
	for _, text := range []string{
		`{"format": 1, "value": {"Node": "a", "Run": 7, "Peers": ["b"]}}`, `{"format": 2, "value": []}`, `{"format": 1, "value": null}`, `{"format": 1`,
	} {
		f.Add([]byte(text))
	}
	dir, marker := open(f, f.TempDir()), statedir.Marker[state]{Name: "marker.json", Format: 1}
	path := filepath.Join(dir.Path, marker.Name)
	f.Fuzz(func(t *testing.T, text []byte) {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		got, found, err := marker.Read(dir)
		if err != nil {
			require.ErrorContains(t, err, path)
			return
		}
		require.True(t, found)
		var plain struct {
			Format int
			Value  *state
		}
		_ = json.Unmarshal(text, &plain) // a key that comes twice may not fit the first time
		require.Equal(t, 1, plain.Format)
		require.NotNil(t, plain.Value)

		require.NoError(t, marker.Write(dir, got))
		again, _, err := marker.Read(dir)
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}
