package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

func newPool(t *testing.T, limit int) *tmpfsPool {
	return &tmpfsPool{limit: limit, mount: func() (*attachment, error) { return &attachment{Volume: volumetest.Open(t)}, nil }}
}

func mayTake(p *tmpfsPool) bool {
	_, ok := p.take()
	return ok
}

func TestTmpfsHasEitherOneDraftOrExtensions(t *testing.T) {
	p := newPool(t, 1)
	only, ok := p.take()
	require.True(t, ok)
	require.False(t, mayTake(p))
	require.False(t, p.beginExtension(only))
	require.True(t, p.beginExtension(&attachment{}))

	p.giveBack(only)
	require.True(t, p.beginExtension(only))
	require.False(t, mayTake(p))
	p.endExtension(only)
	again, _ := p.take()
	require.Same(t, only, again)
}

func TestMountUnderWayCountsAgainstTheLimitUntilItFails(t *testing.T) {
	p := newPool(t, 1)
	working := p.mount
	p.mount = func() (*attachment, error) {
		require.False(t, mayTake(p)) // this would deadlock if the mount held the lock
		return nil, block.ErrIO
	}
	require.False(t, mayTake(p))
	p.mount = working
	require.True(t, mayTake(p))
}
