package locks

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func byteLock(node block.NodeID, file block.Ino, at uint64, mode proto.LockMode) proto.Lock {
	return proto.Lock{File: file, Owner: proto.LockOwner{Node: node}, Start: at, End: at, Mode: mode}
}

func TestOnlyAConflictingGrantSinceItsNodeLeftBreaksALock(t *testing.T) {
	h, held := newHistory(), byteLock("a", 2, 0, proto.Shared)
	h.nodeReturned("a")
	h.granted(byteLock("b", 2, 0, proto.Exclusive))
	h.nodeLeft("a")
	for _, harmless := range []proto.Lock{byteLock("b", 2, 0, proto.Shared), byteLock("b", 2, 1, proto.Exclusive), byteLock("b", 3, 0, proto.Exclusive)} {
		h.granted(harmless)
	}
	require.False(t, h.broken(held))
	require.True(t, h.broken(byteLock("never seen", 2, 0, proto.Shared)))

	h.granted(byteLock("b", 2, 0, proto.Exclusive))
	h.nodeLeft("a") // again, before it has heard
	require.True(t, h.broken(held))
	h.nodeReturned("a")
	require.False(t, h.broken(held))
}

func TestALockIsBrokenWhereTheHistoryHasForgotten(t *testing.T) {
	h, held := newHistory(), byteLock("a", 1, 0, proto.Exclusive)
	h.granted(byteLock("b", 1, 0, proto.Exclusive))
	for at := range uint64(maxGrantsPerFile) {
		h.granted(byteLock("b", 1, 1+at, proto.Exclusive))
	}
	require.True(t, h.broken(held))
	for file := range block.Ino(3 * maxHistoryFiles) {
		h.granted(byteLock("b", 2+file, 0, proto.Exclusive))
		require.True(t, h.broken(held))
	}
	require.LessOrEqual(t, len(h.recent)+len(h.older), 2*maxHistoryFiles)
}
