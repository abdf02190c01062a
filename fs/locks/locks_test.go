package locks

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const file block.Ino = 7

var process, flock = proto.LockOwner{ID: 1}, proto.LockOwner{ID: 2, Flock: true}

// fakeNode records the calls that change locks on one file.
type fakeNode struct {
	Node
	calls     []string
	lost      []proto.LockOwner
	contended bool // a lock can be had only by waiting
	unlockErr error
	during    func() // runs within the next Unlock
}

func (n *fakeNode) Unlock(_ block.Ino, owner proto.LockOwner) error {
	n.calls = append(n.calls, fmt.Sprint("unlock ", owner.ID))
	if during := n.during; during != nil {
		n.during = nil
		during()
	}
	return n.unlockErr
}

func (n *fakeNode) CheckLocks(context.Context, block.Ino) error {
	if len(n.lost) > 0 {
		return proto.ErrLockLost
	}
	return nil
}

func (n *fakeNode) LostLocks(block.Ino) []proto.LockOwner { return n.lost }

func (n *fakeNode) ForgetLostLock(_ block.Ino, owner proto.LockOwner) {
	n.lost = slices.DeleteFunc(n.lost, func(lost proto.LockOwner) bool { return lost == owner })
}

type fakeHandle struct {
	node               *fakeNode
	flushed, releasing bool
	done               chan struct{}
}

func (h *fakeHandle) Flushed() bool         { return h.flushed }
func (h *fakeHandle) Releasing() bool       { return h.releasing }
func (h *fakeHandle) Done() <-chan struct{} { return h.done }
func (h *fakeHandle) UID() uint32           { return 1000 }

func (h *fakeHandle) SetLock(_ context.Context, _ proto.Lock, wait bool) error {
	h.node.calls = append(h.node.calls, fmt.Sprint("set, wait ", wait))
	if h.node.contended && !wait {
		return block.ErrLocked
	}
	return nil
}

func setUp(t *testing.T) (*Table, *fakeNode, *fakeHandle) {
	node := new(fakeNode)
	return NewTable(node, func(_ uint32, err error) { t.Error(err) }), node, &fakeHandle{node: node, done: make(chan struct{})}
}

func exclusive(owner proto.LockOwner) proto.Lock {
	return proto.Lock{File: file, Owner: owner, Mode: proto.Exclusive}
}

func TestACloseFreesItsProcessAndAReleaseTheRest(t *testing.T) {
	table, node, h := setUp(t)
	require.False(t, table.Any(file))
	require.NoError(t, table.Lock(t.Context(), h, exclusive(process), false))
	require.NoError(t, table.Lock(t.Context(), h, exclusive(flock), false))
	require.False(t, table.Any(file+1))

	node.calls = nil
	table.FreeOwner(file, process)
	table.FreeHandle(file, &fakeHandle{})
	require.True(t, table.Any(file))
	table.FreeHandle(file, h)
	require.Equal(t, []string{"unlock 1", "unlock 2"}, node.calls)
	require.False(t, table.Any(file))
	require.Empty(t, table.byOwner)
}

func TestARefusedLockIsFreedTooAndAFailureToFreeIsReported(t *testing.T) {
	table, node, h := setUp(t)
	var reported error
	table.unlockFailed = func(_ uint32, err error) { reported = err }
	node.contended, node.unlockErr = true, block.ErrUnreachable
	require.ErrorIs(t, table.Lock(t.Context(), h, exclusive(process), false), block.ErrLocked)
	table.FreeOwner(file, process)
	require.ErrorIs(t, reported, block.ErrUnreachable)
}

func TestALockTakenDuringAnUnlockStaysRecorded(t *testing.T) {
	table, node, h := setUp(t)
	lock := func() { require.NoError(t, table.Lock(t.Context(), h, exclusive(process), false)) }
	lock()
	node.during = lock
	table.FreeOwner(file, process)
	require.True(t, table.Any(file))
}

func TestAFlockConversionThatMustWaitLetsGoFirst(t *testing.T) {
	table, node, h := setUp(t)
	require.NoError(t, table.Lock(t.Context(), h, proto.Lock{File: file, Owner: flock, Mode: proto.Shared}, true))
	node.calls, node.contended = nil, true
	require.NoError(t, table.Lock(t.Context(), h, exclusive(flock), true))
	require.Equal(t, []string{"set, wait false", "unlock 2", "set, wait true"}, node.calls)
}

func TestALostLockFailsItsHolderUntilTheRelease(t *testing.T) {
	table, node, h := setUp(t)
	ctx := t.Context()
	require.NoError(t, table.Lock(ctx, h, exclusive(process), false))
	require.NoError(t, table.CheckProcess(ctx, process.ID))
	node.lost = []proto.LockOwner{process}

	require.ErrorIs(t, table.Lock(ctx, h, exclusive(flock), false), proto.ErrLockLost, "the same handle")
	require.ErrorIs(t, table.Unlock(ctx, h, proto.Lock{File: file, Owner: process}), proto.ErrLockLost)
	require.ErrorIs(t, table.CheckProcess(ctx, process.ID), errOtherLockLost)
	other := proto.LockOwner{ID: 3}
	require.NoError(t, table.Lock(ctx, &fakeHandle{node: node}, exclusive(other), false))
	require.NoError(t, table.CheckProcess(ctx, other.ID))

	table.FreeOwner(file, process)
	require.ErrorIs(t, table.CheckFile(ctx, file), proto.ErrLockLost)
	h.releasing = true
	table.FreeHandle(file, h)
	require.NoError(t, table.CheckFile(ctx, file))
	require.NoError(t, table.CheckProcess(ctx, process.ID))
}

func TestAnOwnerWaitsForTheReleaseOfItsClosedHandle(t *testing.T) {
	for name, c := range map[string]struct {
		flushed, releasing bool
		wait               time.Duration
	}{
		"still open":       {},
		"perhaps closed":   {flushed: true, wait: releaseDelay},
		"release is begun": {flushed: true, releasing: true, wait: time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			table, node, earlier := setUp(t)
			require.NoError(t, table.Lock(t.Context(), earlier, exclusive(process), false))
			earlier.flushed, earlier.releasing = c.flushed, c.releasing
			defer time.AfterFunc(time.Second, func() { close(earlier.done) }).Stop()
			began := time.Now()
			require.NoError(t, table.Lock(t.Context(), &fakeHandle{node: node}, exclusive(process), false))
			require.Equal(t, c.wait, time.Since(began), name)
		})
	}
}
