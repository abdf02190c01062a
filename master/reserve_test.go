package master

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// deferPut begins a first put without a call, or reports false.
func (m *member) deferPut(at catalog.Key) (_ proto.Claim, send func(context.Context) error) {
	create := &catalog.Create{At: at, Ino: block.Ino(m.NewID()), Mode: syscall.S_IFREG | 0o644, FirstPut: true}
	claim := m.newClaim(create.Ino)
	_, _, send = m.Claims.Defer(m.t.Context(), claim, create)
	return claim, send
}

// mustDefer does what a mount does, a lookup and then a create, until the create is deferred. That takes
// more than one try only if the machine is so slow that a reservation goes idle in between.
func (m *member) mustDefer(dir block.Ino) (claim proto.Claim, name catalog.Key, send func(context.Context) error) {
	eventually(m.t, "a create is deferred", func() bool {
		name = catalog.Key{Dir: dir, Name: fmt.Sprint("rdd_1_", m.NewID())}
		_, _ = m.Names.Lookup(m.t.Context(), name)
		if claim, send = m.deferPut(name); send == nil {
			create := &catalog.Create{At: name, Ino: claim.File, Mode: syscall.S_IFREG, FirstPut: true}
			_, _, _ = m.Claims.Create(m.t.Context(), claim, create)
			_ = m.Claims.Release(m.t.Context(), claim, false)
		}
		return send != nil
	})
	return claim, name, send
}

// mustStoreAgain checks that a claim's version is refused, and prepares another in its place.
func (m *member) mustStoreAgain(claim proto.Claim) proto.Claim {
	prepare := catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: block.Version{ID: claim.Version, Level: block.DefaultLevel}}}
	require.ErrorIs(m.t, m.Claims.Prepare(m.t.Context(), claim, prepare, nil), block.ErrClaimLost)
	claim.Version = block.VersionID(m.NewID())
	_, _, err := m.Claims.Acquire(m.t.Context(), claim)
	require.NoError(m.t, err)
	m.prepare(claim, "DISK_ONLY")
	return claim
}

func (m *member) mkdir(name string) block.Ino {
	create := m.creation(name)
	create.Mode = syscall.S_IFDIR | 0o755
	return m.change(catalog.Op{Create: create}).Ino
}

func (c *cluster) catalog() *catalog.Catalog { return c.server.leading.Load().term.catalog }

func TestADeferredPutWithItsAttributesIsOneTransaction(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	claim, name, _ := a.mustDefer(a.mkdir("dir"))
	before := c.catalog().Position().Changes

	a.change(catalog.Op{SetAttr: &catalog.SetAttr{Ino: claim.File, Permissions: new(uint32(0o400)), UID: new(uint32(7))}})
	own, err := a.Names.Lookup(t.Context(), name)
	require.NoError(t, err)
	require.EqualValues(t, 7, own.UID)
	a.prepare(claim, "DISK_ONLY")
	require.Equal(t, before+1, c.catalog().Position().Changes)

	require.NoError(t, a.Claims.Release(t.Context(), claim, true))
	seen, err := b.Names.Lookup(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, claim.Version, seen.Version.ID)
	require.EqualValues(t, syscall.S_IFREG|0o400, seen.Mode)
	require.EqualValues(t, 7, seen.UID)
}

func TestWhoeverReliesOnAnAbsentNameMeetsTheDeferredFile(t *testing.T) {
	t.Parallel()
	changeFails := func(want error, op func(m *member, name catalog.Key) catalog.Op) func(*member, catalog.Key) {
		return func(m *member, name catalog.Key) {
			_, err := m.Names.Change(m.t.Context(), op(m, name))
			require.ErrorIs(m.t, err, want)
		}
	}
	for what, use := range map[string]func(*member, catalog.Key){
		"lookup": func(m *member, name catalog.Key) {
			_, err := m.Names.Lookup(m.t.Context(), name)
			require.NoError(m.t, err)
		},
		"listing": func(m *member, name catalog.Key) {
			entries, err := m.Names.List(m.t.Context(), name.Dir)
			require.NoError(m.t, err)
			require.True(m.t, slices.ContainsFunc(entries, func(e *catalog.Entry) bool { return e.Key() == name }))
		},
		"create": changeFails(block.ErrExists, func(m *member, name catalog.Key) catalog.Op {
			return catalog.Op{Create: &catalog.Create{At: name, Ino: block.Ino(m.NewID()), Mode: syscall.S_IFREG}}
		}),
		"rename": changeFails(block.ErrExists, func(m *member, name catalog.Key) catalog.Op {
			m.change(catalog.Op{Create: m.creation("other")})
			return catalog.Op{Rename: &catalog.Rename{From: inRoot("other"), To: name, NoReplace: true}}
		}),
		"rmdir": changeFails(block.ErrNotEmpty, func(*member, catalog.Key) catalog.Op {
			return catalog.Op{Remove: &catalog.Remove{At: inRoot("dir"), Dir: true}}
		}),
		"unlink": func(m *member, name catalog.Key) { m.change(catalog.Op{Remove: &catalog.Remove{At: name}}) },
	} {
		for _, by := range []string{"the writer", "another node"} {
			t.Run(what+" by "+by, func(t *testing.T) {
				t.Parallel()
				c := newCluster(t)
				a := c.join("a")
				user := a
				if by == "another node" {
					user = c.join("b")
				}
				_, name, send := a.mustDefer(a.mkdir("dir"))
				use(user, name)
				require.NoError(t, send(t.Context()))
			})
		}
	}
}

func TestNoCreateIsDeferredUnderANameThatAnotherNodeKnowsToBeAbsent(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	name := catalog.Key{Dir: a.mkdir("dir"), Name: "awaited"}
	_, err := b.Names.Lookup(t.Context(), name)
	require.ErrorIs(t, err, block.ErrNotFound)

	for range 3 {
		_, err = a.Names.Lookup(t.Context(), name)
		require.ErrorIs(t, err, block.ErrNotFound)
		_, send := a.deferPut(name)
		require.Nil(t, send)
	}
}

// mkdir returns the reservation that comes with a new directory, or nil.
func (l *bareLeader) mkdir(caller sessions.Caller, name string) *proto.Reservation {
	l.reserver.journalFull = func() bool { return false }
	create := &catalog.Create{At: inRoot(name), Ino: block.Ino(l.newID()), Mode: syscall.S_IFDIR}
	reply, err := l.editor.change(caller, proto.ChangeRequest{Op: catalog.Op{Create: create}, OpID: l.newID()})
	require.NoError(l.t, err)
	return reply.Reservation
}

func TestANameThatIsRemovedUnderAnotherNodesReservationIsNotLeasedAsAbsent(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	a, b := l.join("a"), l.join("b")
	name := catalog.Key{Dir: l.mkdir(a, "dir").Key.Dir, Name: "lock"}
	create := &catalog.Create{At: name, Ino: block.Ino(l.newID()), Mode: syscall.S_IFREG}
	require.NoError(t, l.term.catalog.Apply(catalog.NewTxn(0, catalog.Op{Create: create})).Err)
	l.reserver.leases.ReleaseAll("a") // a bare leader cannot revoke

	reply, err := l.editor.change(b, proto.ChangeRequest{Op: catalog.Op{Remove: &catalog.Remove{At: name}}, OpID: l.newID()})
	require.NoError(t, err)
	require.Equal(t, proto.NameInfo{Key: name}, reply.Names[0])
}

func TestADirectoryThatMayBeAboutToBeRemovedIsNotReserved(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	a, b := l.join("a"), l.join("b")
	l.fake.during = func() {
		l.fake.during = nil
		require.Nil(t, l.mkdir(a, "dir"))
	}
	_, err := l.editor.change(b, proto.ChangeRequest{Op: catalog.Op{Remove: &catalog.Remove{At: inRoot("dir"), Dir: true}}, OpID: l.newID()})
	require.NoError(t, err)
}

func TestTheReplicaOfADeferredPutIsNoGarbage(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	abandoned := block.Copy{Version: block.VersionID(a.NewID()), Tiers: block.Memory}
	claim, _, _ := a.mustDefer(a.mkdir("dir"))
	b.copies.Set(abandoned)
	b.copies.Set(block.Copy{Version: claim.Version, Tiers: block.Memory})

	eventually(t, "the garbage beside it is dropped", func() bool { return !b.copies.Has(abandoned.Version) })
	require.NoError(t, b.Copies.Reclaim(t.Context()))
	require.True(t, b.copies.Has(claim.Version))

	require.NoError(t, a.Claims.Release(t.Context(), claim, false))
	eventually(t, "it is dropped once its put has failed", func() bool { return !b.copies.Has(claim.Version) })
}

func TestTheReplicaOfADeferredPutIsNotSetAsideAfterARecovery(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	require.NoError(t, l.term.catalog.Recover(l.term.catalog.Position(), time.Now()))
	a, b := l.join("a"), l.join("b")
	lost, unsent := block.VersionID(l.newID()), block.VersionID(l.newID())
	_, err := l.heartbeats.heartbeat(a, proto.HeartbeatRequest{Reservations: proto.ReservationReport{UnsentFrom: unsent}})
	require.NoError(t, err)

	orders := l.report(b, block.Copy{Version: lost, Tiers: block.Disk, Role: block.Replica}, block.Copy{Version: unsent, Tiers: block.Disk, Role: block.Replica})
	require.Equal(t, proto.Orders{SetAside: []block.VersionID{lost}}, orders)
}

func TestADeferredCreateKeepsItsNameThroughAFailoverAndIsStoredAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	claim, name, _ := a.mustDefer(a.mkdir("dir"))
	c.restartMaster()

	_, err := b.Names.Change(t.Context(), catalog.Op{Create: &catalog.Create{At: name, Ino: block.Ino(b.NewID()), Mode: syscall.S_IFREG}})
	require.ErrorIs(t, err, block.ErrExists)

	a.mustStoreAgain(claim)
}

func TestAPutAfterACreateWhoseAnswerWasLostIsNoRepeat(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	claim, _, send := a.mustDefer(a.mkdir("dir"))
	var lost atomic.Bool
	serve(c.server, proto.ClaimCall, func(l *Leader) *claimer { return l.claimer }, func(p *claimer, caller sessions.Caller, req proto.ClaimRequest) (proto.NamesReply, error) {
		reply, err := p.claim(caller, req)
		if !lost.Swap(true) {
			err = block.ErrInterrupted // unlike a link failure, this makes the node give up at once
		}
		return reply, err
	})
	require.Error(t, send(t.Context()))

	again := a.mustStoreAgain(claim)
	require.Equal(t, again.Version, c.catalog().Get(catalog.Self(claim.File)).Pending.Version.ID)
}

func TestAPutThatTheLeaderWasTooBusyForIsStoredAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	var refused atomic.Bool
	serve(c.server, proto.PutCall, func(l *Leader) *putter { return l.putter }, func(p *putter, caller sessions.Caller, req proto.PutRequest) (proto.NamesReply, error) {
		if !refused.Swap(true) {
			return proto.NamesReply{}, block.ErrBusy // as from the journal, after which the replicas are garbage
		}
		return p.put(caller, req)
	})
	claim, _, _ := a.mustDefer(a.mkdir("dir"))
	a.mustStoreAgain(claim)
}

func TestAPutWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	var lost atomic.Bool
	serve(c.server, proto.PutCall, func(l *Leader) *putter { return l.putter }, func(p *putter, caller sessions.Caller, req proto.PutRequest) (proto.NamesReply, error) {
		reply, err := p.put(caller, req)
		if !lost.Swap(true) {
			err = block.ErrUnreachable
		}
		return reply, err
	})
	claim, name, _ := a.mustDefer(a.mkdir("dir"))
	a.prepare(claim, "DISK_ONLY")
	require.NoError(t, a.Claims.Release(t.Context(), claim, true))

	seen, err := b.Names.Lookup(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, claim.Version, seen.Version.ID)
}

func TestANodeThatIsCutOffLosesItsDeferredNameAndIsTold(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	_, name, send := a.mustDefer(a.mkdir("dir"))
	a.isolated.Store(true)
	proto.RecallCall.Handle(a.endpoint, func(proto.RecallRequest) (proto.None, error) { return proto.None{}, block.ErrUnreachable })

	taken := b.change(catalog.Op{Create: &catalog.Create{At: name, Ino: block.Ino(b.NewID()), Mode: syscall.S_IFREG}})
	a.isolated.Store(false)
	err := send(t.Context())
	require.ErrorIs(t, err, proto.ErrNameLost)
	require.Equal(t, block.ErrIO, block.KindOf(err))
	seen, err := a.Names.Lookup(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, taken.Ino, seen.Ino)
}

func TestAResentCreateNeverBringsARemovedFileBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	claim, name, send := a.mustDefer(a.mkdir("dir"))
	require.NoError(t, send(t.Context()))
	a.change(catalog.Op{Remove: &catalog.Remove{At: name}})

	require.NoError(t, a.Names.ResendCreate(t.Context(), &catalog.Create{At: name, Ino: claim.File, Mode: syscall.S_IFREG}))
	_, err := a.Names.Lookup(t.Context(), name)
	require.ErrorIs(t, err, block.ErrNotFound)
}

func TestEveryPutOfABurstIsPublishedAndItsClaimEnds(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	dir := a.mkdir("dir")
	var puts []proto.Claim
	for range 50 {
		claim, _, _ := a.mustDefer(dir)
		a.prepare(claim, "DISK_ONLY")
		require.NoError(t, a.Claims.Release(t.Context(), claim, true))
		puts = append(puts, claim)
	}
	l := c.server.leading.Load()
	eventually(t, "nothing is left to release", func() bool {
		l.term.mu.Lock()
		defer l.term.mu.Unlock()
		return l.claimer.claims.Count(a.self.ID) == 0 && l.reserver.reservations.Count(a.self.ID) == 0
	})
	for _, put := range puts {
		require.Equal(t, put.Version, c.catalog().Get(catalog.Self(put.File)).Version.ID)
	}
}
