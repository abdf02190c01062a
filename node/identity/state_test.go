package identity_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/identity"
)

func options(t *testing.T) identity.Options {
	return identity.Options{Dir: filepath.Join(t.TempDir(), "state"), Host: "box.example"}
}

func TestAFounderIsTheSameNodeAtItsNextStart(t *testing.T) {
	opts := options(t)
	first, err := identity.Open(opts)
	require.NoError(t, err)
	require.True(t, first.IsNew() && first.IsMaster() && first.Record().IsFounding())
	require.Regexp(t, "^box-[a-z2-7]{6}$", first.Record().Name)
	first.Update(func(r *identity.Record) { r.LastRun, r.Addr, r.Peers = 1, "old:1", []string{"peer:1"} })
	require.NoError(t, first.Save())
	require.NoError(t, first.Close())

	opts.Join = []string{"given:1"}
	next, err := identity.Open(opts)
	require.NoError(t, err)
	defer next.Close()
	require.False(t, next.IsNew() || next.Record().IsFounding() || next.Record().Joined)
	require.Equal(t, first.Record().Node, next.Record().Node)
	require.Equal(t, first.Record().Cluster, next.Record().Cluster)
	require.Equal(t, []string{"given:1", "peer:1", "old:1"}, next.SeedsAndLastAddr())
}

func TestAJoiningMasterIsNotOneForGoodYet(t *testing.T) {
	opts := options(t)
	opts.Join, opts.Master = []string{"given:1"}, true
	s, err := identity.Inspect(opts)
	require.NoError(t, err)
	require.True(t, s.IsMaster() && s.Record().Joined)
	require.False(t, s.Record().Master)
	require.Empty(t, s.Record().Cluster)
	require.NoDirExists(t, opts.Dir)
}

func TestBadLabelsAndIDsAreRefused(t *testing.T) {
	opts := options(t)
	opts.Rack = "two words"
	_, err := identity.Open(opts)
	require.ErrorIs(t, err, block.ErrInvalid)

	opts.Rack = ""
	s, err := identity.Open(opts)
	require.NoError(t, err)
	s.Update(func(r *identity.Record) { r.Node = "not an id" })
	require.NoError(t, s.Save())
	require.NoError(t, s.Close())
	_, err = identity.Open(opts)
	require.ErrorIs(t, err, block.ErrCorrupt)
}

func TestMastersAreRememberedFirstAndOldPeersLast(t *testing.T) {
	r := identity.Record{Node: "self", Peers: []string{"old", "plain"}}
	r.RememberPeers([]block.Node{{ID: "self", Addr: "self", Master: true}, {Addr: "plain"}})
	require.False(t, r.OtherMasters)
	members := []block.Node{{Addr: "plain"}, {Addr: "master", Master: true}}
	r.RememberPeers(members)
	require.Equal(t, []string{"master", "plain", "old"}, r.Peers)
	for i := range 20 {
		members[0].Addr = fmt.Sprint(i)
		r.RememberPeers(members[:1])
	}
	require.Len(t, r.Peers, 12)
	require.True(t, r.OtherMasters)
}

func TestOneDiskIsEnoughToShowARollback(t *testing.T) {
	blank, written := &statedir.Dir{Path: t.TempDir()}, &statedir.Dir{Path: t.TempDir()}
	at := func(changes uint64) catalog.Position { return catalog.Position{Changes: changes} }
	identity.NewRollbackGuard([]*statedir.Dir{written}).Save(at(5))
	guard := identity.NewRollbackGuard([]*statedir.Dir{blank, written})
	require.Equal(t, at(5), guard.Latest(at(3)))
	require.Equal(t, at(7), guard.Latest(at(7)))
}
