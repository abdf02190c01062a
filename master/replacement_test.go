package master

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

var errDiskFails = errors.New("the disk fails")

// joinSyncer adds a member that answers the leader's calls to sync a replica.
func (c *cluster) joinSyncer(name string, onSync func(block.VersionID) error) *member {
	return c.startSyncer(name, onSync, nil)
}

// startSyncer is joinSyncer for a member that starts with some copies, and has a
// verdict for the leader's calls to check one.
func (c *cluster) startSyncer(name string, onSync func(block.VersionID) error, verdict error, held ...block.Copy) *member {
	endpoint := c.listen()
	proto.SyncReplicaCall.Handle(endpoint, func(v block.Version) (struct{}, error) { return struct{}{}, onSync(v.ID) })
	proto.VerifyReplicaCall.Handle(endpoint, func(block.Version) (struct{}, error) { return struct{}{}, verdict })
	m, err := c.connectThrough(endpoint, block.Node{ID: block.NodeID(name), Name: name}, 0, held...)
	require.NoError(c.t, err)
	return m
}

func neverSyncs(block.VersionID) error { return errDiskFails }
func syncs(block.VersionID) error      { return nil }

// write publishes a version of one byte on this member's disk.
func (m *member) write(name string) block.VersionID {
	var claim proto.Claim
	if e := m.find(name); e == nil {
		claim = m.beginPut(name)
	} else {
		claim = m.newClaim(e.Ino)
		_, _, err := m.Claims.Acquire(m.t.Context(), claim)
		require.NoError(m.t, err)
	}
	held := block.Copy{Version: claim.Version, Tiers: block.Disk}
	m.copies.Set(held)
	version := block.Version{ID: claim.Version, Level: block.DefaultLevel, Size: 1, Sums: block.MakeSums(1)}
	prepare := catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: version}}
	require.NoError(m.t, m.Claims.Prepare(m.t.Context(), claim, prepare, map[block.NodeID]block.Copy{m.self.ID: held}))
	require.NoError(m.t, m.Claims.Release(m.t.Context(), claim, true))
	return claim.Version
}

// keepsAfterReclaim frees all that can be freed, and reports whether a copy is still there.
func (m *member) keepsAfterReclaim(id block.VersionID) bool {
	require.NoError(m.t, m.Copies.ReclaimFallbacks(m.t.Context()))
	require.NoError(m.t, m.Copies.Reclaim(m.t.Context()))
	return m.copies.Has(id)
}

func TestOldVersionStaysUntilTheNewIsSynced(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.joinSyncer("a", syncs), c.joinSyncer("b", neverSyncs)
	old := a.write("f")
	b.write("f")
	require.True(t, a.keepsAfterReclaim(old))
	c.restartMaster()
	require.True(t, a.keepsAfterReclaim(old))
	a.write("f")
	require.False(t, a.keepsAfterReclaim(old))
}

func TestFallbackAdvancesUnderAWriterThatOutrunsEverySync(t *testing.T) {
	t.Parallel()
	started, replaced := make(chan block.VersionID), make(chan struct{})
	a := newCluster(t).joinSyncer("a", func(id block.VersionID) error {
		select {
		case started <- id:
			<-replaced
		case <-t.Context().Done():
		}
		return nil
	})
	fallback := a.write("f")
	a.write("f")
	for range 2 {
		syncing := <-started
		skipped := a.write("temporary")
		a.change(catalog.Op{Rename: &catalog.Rename{From: inRoot("temporary"), To: inRoot("f")}})
		a.write("f")
		replaced <- struct{}{}
		eventually(t, "only the synced and the current version are left", func() bool {
			return !a.copies.Has(fallback) && !a.copies.Has(skipped)
		})
		require.True(t, a.copies.Has(syncing))
		fallback = syncing
	}
}

func TestFileGoesBackOnlyWhenItsHolderReturnsWithoutIt(t *testing.T) {
	for name, test := range map[string]struct {
		held     bool
		verified error
		reverts  bool
	}{
		"missing": {reverts: true},
		"bad":     {held: true, verified: block.ErrCorrupt, reverts: true},
		"good":    {held: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			a, b := c.joinSyncer("a", syncs), c.joinSyncer("b", neverSyncs)
			c.join("unrelated").leave()
			old, next := a.write("f"), b.write("f")
			require.True(t, a.keepsAfterReclaim(old))
			b.leave()
			require.True(t, a.keepsAfterReclaim(old))
			require.Equal(t, next, a.find("f").Version.ID, "its holder is only away")

			var held []block.Copy
			if test.held {
				held = append(held, block.Copy{Version: next, Tiers: block.Disk})
			}
			c.startSyncer("b", syncs, test.verified, held...)
			want := next
			if test.reverts {
				want = old
			}
			eventually(t, "the fallback is resolved", func() bool { return a.keepsAfterReclaim(old) == test.reverts && a.find("f").Version.ID == want })
		})
	}
}

func TestDamageOnARunningNodeBringsNoOldVersionBack(t *testing.T) {
	t.Parallel()
	a := newCluster(t).joinSyncer("a", func(block.VersionID) error { return block.ErrCorrupt })
	old, next := a.write("f"), a.write("f")
	a.Copies.Report()
	a.copies.Drop(next)
	a.Copies.Report()
	require.True(t, a.keepsAfterReclaim(old))
	require.Equal(t, next, a.find("f").Version.ID)
}
