package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/proto"
)

func TestOnlyTheWaiterWhoseTurnHasComeIsWoken(t *testing.T) {
	w := newLockWaiters()
	first, second := w.add(1), w.add(2)
	w.wake([]proto.LockTicket{2, 2, 3}) // repeated and unknown tickets must not block
	require.Empty(t, first)
	require.Len(t, second, 1)

	w.remove(1)
	require.False(t, w.isEmpty())
	w.remove(2)
	require.True(t, w.isEmpty())
}
