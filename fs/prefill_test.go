package fs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWalkIsPrefilledOnlyIfItLooksFilesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p prefill
		unfilledIn := func(dirs int, looksUp bool) (unfilled int) {
			time.Sleep(2 * walkPause)
			for range dirs {
				if p.noteListing(); p.wanted() {
					continue
				}
				if unfilled++; looksUp {
					p.noteFileLookup()
				}
			}
			return unfilled
		}
		require.Equal(t, 1000-firstAllowance, unfilledIn(1000, false))
		require.Equal(t, 3, unfilledIn(1000, true))
		require.Zero(t, unfilledIn(firstAllowance, false))
	})
}
