package socket

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyBBRWithinOneSiteIsReplaced(t *testing.T) {
	require.True(t, pacesNeedlessly("bbr", 500*time.Microsecond))
	require.False(t, pacesNeedlessly("bbr", 20*time.Millisecond))
	require.False(t, pacesNeedlessly("dctcp", 500*time.Microsecond))
}
