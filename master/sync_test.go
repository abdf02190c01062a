package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestASyncFailsIfAChangeThatItListsHasBeenUndone(t *testing.T) {
	l := newBareLeader(t, "a")
	a := l.join("a")
	l.put(a, "x")
	require.NoError(t, l.remove(a, "x"))
	removal := l.lastID
	_, err := l.collector.sync(a, proto.SyncRequest{Changes: []uint64{removal}})
	require.NoError(t, err)
	_, err = l.collector.sync(a, proto.SyncRequest{Changes: []uint64{removal, l.newID()}})
	require.ErrorIs(t, err, block.ErrIO)
}
