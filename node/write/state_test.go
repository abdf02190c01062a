package write

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	allStates = []state{unchanged, changed, pending, closeFailed, failed, ended}
	allEvents = []event{written, prepared, prepareFailed, withdrawn, restarted, aborted, finished}
)

func TestEveryStateCanBeReachedAndCanEnd(t *testing.T) {
	reached := []state{unchanged}
	for i := 0; i < len(reached); i++ {
		for _, e := range allEvents {
			if next, ok := reached[i].after(e); ok && !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
		last, ok := reached[i].after(finished)
		require.True(t, ok)
		require.Equal(t, ended, last)
	}
	require.ElementsMatch(t, allStates, reached)
}

func TestNothingMakesAFailedOrEndedDraftPublishable(t *testing.T) {
	for _, s := range []state{failed, ended} {
		for _, e := range allEvents {
			next, _ := s.after(e)
			require.Contains(t, []state{failed, ended}, next)
			require.False(t, next.publishable())
		}
	}
}

func TestAPendingDraftCannotBeWritten(t *testing.T) {
	var m machine
	m.on(written)
	m.on(prepared)
	require.Panics(t, func() { m.on(written) }, "the bytes of a pending version must not change")
	m.on(withdrawn)
	m.on(written)
	require.Equal(t, changed, m.get())
}
