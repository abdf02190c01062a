package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLastTransactionsOfAQuietRunOutlastABusyOne(t *testing.T) {
	const quiet, busy = 1 << RunShift, 2 << RunShift
	applied := newAppliedIDs()
	applied.add(quiet + 1)
	for id := range uint64(3 * recentIDs) {
		applied.add(busy + id)
	}
	require.True(t, applied.has(quiet+1))
	require.Len(t, applied.set, 1+olderIDs+recentIDs)

	restored := newAppliedIDs()
	for _, id := range applied.all() {
		restored.add(id)
	}
	require.Equal(t, applied, restored)
}

func TestForgottenTransactionsAreNotTakenForUndone(t *testing.T) {
	c := New()
	var ids []uint64
	for id := range uint64(2 * recentIDs) {
		ids = append(ids, 1+id)
		c.applied.add(1 + id)
	}
	require.Empty(t, c.Undone(ids))
	require.Equal(t, []uint64{3 * recentIDs}, c.Undone([]uint64{2*recentIDs - 1, 3 * recentIDs, 2 * recentIDs}))
}
