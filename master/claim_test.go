package master

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

func (m *member) requireMustWait(file block.Ino) {
	_, _, err := m.Claims.Acquire(impatient(m.t), m.newClaim(file))
	require.ErrorIs(m.t, err, block.ErrInterrupted)
}

func TestExclusiveClaimsTakeTurnsAndRewritesDoNot(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	first := a.beginPut("x")
	a.requireMustWait(first.File)
	b.requireMustWait(first.File)

	rewrite := b.newClaim(first.File)
	rewrite.Exclusive = false
	_, _, err := b.Claims.Acquire(t.Context(), rewrite)
	require.NoError(t, err)
	require.NoError(t, b.Claims.Release(t.Context(), rewrite, false))

	a.prepare(first, "DISK_ONLY")
	require.NoError(t, a.Claims.Release(t.Context(), first, true))
	stale := b.newClaim(first.File)
	stale.Base = new(block.VersionID)
	_, _, err = b.Claims.Acquire(t.Context(), stale)
	require.ErrorIs(t, err, block.ErrClaimLost)
	view, _, err := b.Claims.Acquire(t.Context(), b.newClaim(first.File))
	require.NoError(t, err)
	require.Equal(t, first.Version, view.Version.ID)
}

func TestLookupWaitsForAPendingVersionToSettle(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	claim := a.beginPut("x")
	b.lease("x")
	a.prepare(claim, "DISK_ONLY")
	_, err := b.Names.Lookup(impatient(t), inRoot("x"))
	require.ErrorIs(t, err, block.ErrInterrupted)

	published, withdrawal := a.Claims.Withdraw(t.Context(), claim)
	require.NoError(t, withdrawal)
	require.False(t, published)
	require.True(t, b.find("x").FirstPut)
	require.NoError(t, a.Claims.Release(t.Context(), claim, false))
	_, err = b.Names.AwaitFirstPut(t.Context(), claim.File)
	require.ErrorIs(t, err, block.ErrNotFound)
}

func TestEndOfASessionPublishesWhatWasPendingAndUndoesTheRest(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*cluster, *member){
		"it leaves":           func(_ *cluster, m *member) { m.leave() },
		"it dies":             func(_ *cluster, m *member) { m.fallSilent() },
		"the master dies too": func(c *cluster, m *member) { m.fallSilent(); c.restartMaster() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			a, b := c.join("a"), c.join("b")
			closed, open := a.beginPut("closed"), a.beginPut("open")
			lock := proto.Lock{File: closed.File, End: math.MaxInt64, Mode: proto.Exclusive}
			require.NoError(t, a.Locks.Set(t.Context(), lock, false, 0))
			a.prepare(closed, "DISK_ONLY")
			end(c, a)

			require.Equal(t, closed.Version, b.find("closed").Version.ID)
			_, err := b.Names.AwaitFirstPut(t.Context(), open.File)
			require.ErrorIs(t, err, block.ErrNotFound)
			require.NoError(t, b.Locks.Set(t.Context(), lock, false, 0))
		})
	}
}

func TestEndOfASessionPublishesAVersionOnlyWithTheOneItNeeds(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	prepareNeeding := func(name string, needed proto.Claim) proto.Claim {
		claim := a.beginPut(name)
		pending := catalog.Pending{Version: block.Version{ID: claim.Version, Level: block.DefaultLevel}, Needs: needed.Version}
		require.NoError(t, a.Claims.Prepare(t.Context(), claim, catalog.Prepare{Ino: claim.File, Pending: pending}, nil))
		return claim
	}
	stored, unstored := a.beginPut("stored"), a.beginPut("unstored")
	whole, half := prepareNeeding("whole", stored), prepareNeeding("half", unstored)
	a.prepare(stored, "DISK_ONLY")
	a.leave()

	require.Equal(t, whole.Version, b.find("whole").Version.ID)
	require.Equal(t, stored.Version, b.find("stored").Version.ID)
	_, err := b.Names.AwaitFirstPut(t.Context(), half.File)
	require.ErrorIs(t, err, block.ErrNotFound)
}

// joinWithin joins from the master's process, where a call is sure to outlive its link.
func (c *cluster) joinWithin(name string) *member {
	m, err := c.connectThrough(c.server.cfg.Endpoint, block.Node{ID: block.NodeID(name), Name: name}, 0)
	require.NoError(c.t, err)
	return m
}

func (m *member) registerAndWait() {
	m.Reregister()
	eventually(m.t, "the member registers", m.Registered)
}

func TestRegistrationThatOvertakesAReleaseDoesNotRestoreItsClaim(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	b := c.join("b")
	a := c.joinWithin("a")
	registerAgain := sync.OnceFunc(a.registerAndWait)
	serve(c.server, proto.ResolveCall, func(l *Leader) *publisher { return l.publisher }, func(p *publisher, caller sessions.Caller, req proto.ResolveRequest) (proto.NamesReply, error) {
		defer registerAgain()
		return p.resolve(caller, req)
	})
	put := a.put("rdd_1_0", "DISK_ONLY")

	next := b.newClaim(put.File)
	next.Try = true
	view, _, err := b.Claims.Acquire(t.Context(), next)
	require.NoError(t, err)
	require.Equal(t, put.Version, view.Version.ID)
}

func TestRegistrationThatOvertakesAClaimDoesNotEndIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	b := c.join("b")
	put := b.put("rdd_1_0", "DISK_ONLY")
	a := c.joinWithin("a")
	registerAgain := sync.OnceFunc(a.registerAndWait)
	serve(c.server, proto.ClaimCall, func(l *Leader) *claimer { return l.claimer }, func(c *claimer, caller sessions.Caller, req proto.ClaimRequest) (proto.NamesReply, error) {
		defer registerAgain()
		return c.claim(caller, req)
	})
	_, _, err := a.Claims.Acquire(t.Context(), a.newClaim(put.File))
	require.NoError(t, err)

	second := b.newClaim(put.File)
	second.Try = true
	_, _, err = b.Claims.Acquire(t.Context(), second)
	require.ErrorIs(t, err, block.ErrLocked)
}
