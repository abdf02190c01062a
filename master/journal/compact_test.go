package journal

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/catalog"
)

func TestSnapshotFollowsEnoughRecords(t *testing.T) {
	g := newGroup(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history()[:snapshotAt])
		require.NoError(t, term.Sync())
		term.compacting.Go(func() { term.keepCompact(snapshotAt, quiet) })
		require.Eventually(t, func() bool {
			latest, err := term.latestSnapshot()
			return err == nil && latest.Index > snapshotAt
		}, patience, 10*time.Millisecond)
	})
	require.Equal(t, entriesAtSnapshot, g.alone(func(*Term) {}))
}

func TestEmptyLogIsNoReasonForASnapshot(t *testing.T) {
	g := newGroup(t)
	follower, _ := g.open("b")
	leader, _ := g.open("a")
	var image bytes.Buffer
	require.NoError(t, catalog.New().Snapshot().Encode(&image))
	members := leader.raft.GetConfiguration().Configuration()
	install := raft.InstallSnapshotRequest{
		RPCHeader:       raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.id), Addr: []byte(leader.id)},
		SnapshotVersion: raft.SnapshotVersionMax, Term: 1, LastLogTerm: 1, LastLogIndex: 2 * snapshotEvery,
		Configuration: raft.EncodeConfiguration(members), ConfigurationIndex: 1, Size: int64(image.Len()),
	}
	require.Eventually(t, func() bool { // a slow disk makes the call time out
		var reply raft.InstallSnapshotResponse
		err := leader.transport.InstallSnapshot(raft.ServerID(follower.id), raft.ServerAddress(follower.id), &install, &reply, bytes.NewReader(image.Bytes()))
		return err == nil && reply.Success
	}, patience, time.Millisecond)

	installed, err := follower.latestSnapshot()
	require.NoError(t, err)
	require.Never(t, func() bool {
		latest, err := follower.latestSnapshot()
		return err == nil && latest.ID != installed.ID
	}, 3*snapshotInterval, 50*time.Millisecond)
}

func TestJournalOfASmallCatalogStaysSmall(t *testing.T) {
	const logged, bound = 64 << 20, 32 << 20
	g := newGroup(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history()[:snapshotAt])
		for range logged >> 19 {
			require.NoError(t, errors.Join(term.Apply(largeOp(1<<19)).Err, term.Sync()))
		}
		require.Eventually(t, func() bool {
			segments, err := filepath.Glob(filepath.Join(g.path("a"), "log", "*.wal"))
			return err == nil && len(segments)*segmentSize < bound
		}, patience, 10*time.Millisecond)
	})
	require.Equal(t, entriesAtSnapshot, g.alone(func(*Term) {}))
}
