package peer

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/internal/storetest"
	"github.com/blockfs/blockfs/store"
)

func (p *pair) draft(v block.Version, data []byte) *store.Writer {
	return storetest.Write(p.t, p.clientStore, store.Spec{Version: v.ID, Level: v.Level}, data)
}

func TestAChunkThatChangedAfterItWasSentIsSentAgain(t *testing.T) {
	p, first := newPair(t), storetest.Random(3*chunk)
	v := storetest.Version(1, slices.Concat([]byte("changed"), first[7:]))
	draft := p.draft(v, first)
	transfer := p.client.StartTransfer(p.server, draft, 0, Offer{Version: v.ID, Level: v.Level}, true)
	require.Eventually(t, func() bool { return p.receivedByServer() == 3*chunk }, time.Minute, time.Millisecond)
	require.NoError(t, draft.WriteAt([]byte("changed"), 0))
	transfer.Written()

	holders, failures := Collect([]*Transfer{transfer}, Seal{Version: v, Durable: true})
	require.Empty(t, failures)
	require.Equal(t, p.store.State(v.ID), holders[p.server.ID])
	storetest.RequireCopy(t, p.store, v, block.Replica)
	require.EqualValues(t, 4*chunk, p.receivedByServer())
}

func TestADraftWithoutItsPrefixNeedsAPeerThatHasTheBase(t *testing.T) {
	p, head := newPair(t), storetest.Random(chunk)
	base, v := storetest.Version(1, head), storetest.Version(2, slices.Concat(head, []byte("tail")))
	draft := p.draft(v, nil)
	require.NoError(t, draft.WriteAt([]byte("tail"), chunk))
	send := func() error {
		transfer := p.client.StartTransfer(p.server, draft, chunk, Offer{Version: v.ID, Level: v.Level, Base: base}, false)
		_, failures := Collect([]*Transfer{transfer}, Seal{Version: v})
		return failures[p.server.ID]
	}
	require.ErrorIs(t, send(), block.ErrNotFound)
	p.put(base.ID, block.Replica, head)
	require.NoError(t, send())
	storetest.RequireCopy(t, p.store, v, block.Replica)
}

func TestTheSenderLearnsWhyAReplicaWasRefused(t *testing.T) {
	p, data := newPair(t), storetest.Random(9*chunk)
	v, stranger := storetest.Version(1, data), p.server
	stranger.ID = "stranger"
	draft, offer := p.draft(v, data), Offer{Version: v.ID, Level: v.Level}
	holders, failures := Collect([]*Transfer{
		p.client.StartTransfer(p.server, draft, 0, offer, false), p.client.StartTransfer(stranger, draft, 0, offer, false),
	}, Seal{Version: v})
	require.Empty(t, holders)
	require.ErrorIs(t, failures[p.server.ID], block.ErrNoSpace)
	require.ErrorContains(t, failures[stranger.ID], "another node has taken its address")
}

func TestACancelledTransferLeavesNothing(t *testing.T) {
	p, data := newPair(t), storetest.Random(chunk)
	v := storetest.Version(1, data)
	transfer := p.client.StartTransfer(p.server, p.draft(v, data), 0, Offer{Version: v.ID, Level: v.Level}, true)
	require.Eventually(t, func() bool { return p.store.Usage().Used.Disk > 0 }, time.Minute, time.Millisecond)
	transfer.Cancel()
	require.Eventually(t, func() bool { return p.store.Usage().Used.Disk == 0 }, time.Minute, time.Millisecond)
	require.Empty(t, p.store.Versions())
}
