package block

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTTLs(t *testing.T) {
	for text, want := range map[string]TTL{
		"1s": {"1s", time.Second}, "1h30m": {"1h30m", 90 * time.Minute}, "12H\n\x00": {"12h", 12 * time.Hour},
		"7d": {"7d", 7 * 24 * time.Hour}, "36500d": {"36500d", maxTTL},
	} {
		got, err := ParseTTL(text)
		require.NoError(t, err)
		require.Equal(t, want, *got)
	}
	for _, text := range []string{"", "0", "90", "0s", "999ms", "-1h", "36501d", "213504d", "99999999999999999999d", "1 h", "soon"} {
		_, err := ParseTTL(text)
		require.ErrorIs(t, err, ErrInvalid, "%q", text)
	}
}
