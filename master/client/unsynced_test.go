package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestUnsyncedKeepsTheLatestAcknowledgedChanges(t *testing.T) {
	var u unsynced
	for id := range uint64(2 * maxUnsynced) {
		require.NoError(t, u.note(id, nil))
	}
	require.ErrorIs(t, u.note(1000, block.ErrExists), block.ErrExists)
	listed := u.list()
	require.Len(t, listed, maxUnsynced)
	require.EqualValues(t, maxUnsynced, listed[0])

	require.NoError(t, u.note(2000, nil))
	u.forget(listed)
	require.Equal(t, []uint64{2000}, u.list(), "a change that came during a sync")
}
