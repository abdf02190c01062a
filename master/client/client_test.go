package client

import (
	"context"
	"log/slog"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
	fakestore0 "github.com/blockfs/blockfs/test/fakestore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

// fakeLeader accepts every registration, heartbeat and lock. It shares its client's
// endpoint, so each call runs on its caller's goroutine. A test adds handlers for others.
type fakeLeader struct {
	*Client
	t             *testing.T
	endpoint      *wire.Endpoint
	store         *fakestore0.Store
	registrations chan proto.RegisterRequest // each registration waits until this is read
}

func newFakeLeader(t *testing.T) *fakeLeader {
	secret, err := wire.EnsureSecret(filepath.Join(t.TempDir(), "secret"))
	require.NoError(t, err)
	endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret})
	require.NoError(t, err)
	t.Cleanup(func() { endpoint.Close() })
	f := &fakeLeader{t: t, endpoint: endpoint, store: fakestore0.New(), registrations: make(chan proto.RegisterRequest)}

	proto.DescribeCall.Handle(endpoint, func(proto.None) (proto.Description, error) { return proto.Description{Leads: true}, nil })
	proto.RegisterCall.Handle(endpoint, func(req proto.RegisterRequest) (proto.RegisterReply, error) {
		if !req.Starting {
			select {
			case f.registrations <- req:
			case <-t.Context().Done():
			}
		}
		return proto.RegisterReply{Epoch: proto.Epoch(req.Attempt), Run: 1}, nil
	})
	answer(f, proto.HeartbeatCall, func(proto.HeartbeatRequest) (proto.HeartbeatReply, error) { return proto.HeartbeatReply{}, nil })
	answer(f, proto.LockCall, func(proto.LockRequest) (proto.None, error) { return proto.None{}, nil })

	self := block.Node{ID: "a", Addr: endpoint.Addr()}
	f.Client, err = Connect(t.Context(), Config{
		Self: self, Endpoint: endpoint, Store: f.store, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler),
		Masters: func() []block.Node { return []block.Node{self} },
		Load:    func() proto.Load { return proto.Load{} },
	})
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func answer[Req, Rep any](f *fakeLeader, m proto.SessionMethod[Req, Rep], handle func(Req) (Rep, error)) {
	m.Handle(f.endpoint, func(req proto.InEpoch[Req]) (Rep, error) { return handle(req.Body) })
}

// nextRegistration lets the client register, and returns what it sent.
func (f *fakeLeader) nextRegistration() proto.RegisterRequest {
	req := <-f.registrations
	require.NoError(f.t, f.session.Retry(f.t.Context(), func(*session.Link) error { return nil }))
	return req
}

func (f *fakeLeader) registerAgain() proto.RegisterRequest {
	f.Reregister()
	return f.nextRegistration()
}

func TestUnlockingCannotSplitRangesPastTheLimit(t *testing.T) {
	f, calls := newFakeLeader(t), 0
	answer(f, proto.LockCall, func(proto.LockRequest) (proto.None, error) { calls++; return proto.None{}, nil })
	set := func(mode proto.LockMode, start, end uint64) error {
		return f.Locks.Set(t.Context(), byteRange(1, mode, start, end), false, 0)
	}
	// The table is filled directly, to save thousands of calls.
	const tail = 2 * proto.MaxLocksPerFile
	held := f.Locks.held
	held.mu.Lock()
	for i := range uint64(proto.MaxLocksPerFile - 2) {
		held.table[lockedFile] = append(held.table[lockedFile], byteRange(1, proto.Exclusive, 2*i, 2*i))
	}
	held.mu.Unlock()
	require.NoError(t, set(proto.Exclusive, tail, math.MaxInt64))
	require.NoError(t, set(proto.Unlocked, tail+10, tail+10))

	require.ErrorIs(t, set(proto.Unlocked, tail+20, tail+20), block.ErrTooManyLocks)
	require.Equal(t, 2, calls, "a refused unlock frees nothing at the leader")
	require.Contains(t, held.all(), byteRange(1, proto.Exclusive, tail+11, math.MaxInt64))

	require.NoError(t, set(proto.Unlocked, tail, tail+1), "shortening a range adds none")
	require.NoError(t, set(proto.Unlocked, 0, math.MaxInt64))
	require.Empty(t, f.registerAgain().Locks)
}

func TestARegistrationDoesNotOutlastAnUnlockThatWasGivenUp(t *testing.T) {
	f := newFakeLeader(t)
	require.NoError(t, f.Locks.Set(t.Context(), byteRange(1, proto.Exclusive, 0, 0), false, 0))
	// The unlock is interrupted while the first registration is at the leader.
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	unlocked := make(chan error, 1)
	answer(f, proto.HeartbeatCall, func(proto.HeartbeatRequest) (proto.HeartbeatReply, error) {
		if f.store.FullReports() == 2 {
			unlocked <- f.Locks.Set(interrupted, byteRange(1, proto.Unlocked, 0, 0), false, 0)
		}
		return proto.HeartbeatReply{}, nil
	})
	f.Reregister()
	require.Len(t, (<-f.registrations).Locks, 1)
	require.ErrorIs(t, <-unlocked, block.ErrInterrupted)
	require.Empty(t, f.nextRegistration().Locks)
}

func TestARegistrationListsTheClaimsThatAreOpen(t *testing.T) {
	f, refusal := newFakeLeader(t), error(nil)
	answer(f, proto.ClaimCall, func(proto.ClaimRequest) (proto.NamesReply, error) { return proto.NamesReply{}, refusal })
	answer(f, proto.ResolveCall, func(proto.ResolveRequest) (proto.NamesReply, error) { return proto.NamesReply{}, refusal })
	created, acquired := proto.Claim{ID: 1}, proto.Claim{ID: 2}
	_, _, err := f.Claims.Create(t.Context(), created, &catalog.Create{At: inRoot("new")})
	require.NoError(t, err)
	_, _, err = f.Claims.Acquire(t.Context(), acquired)
	require.NoError(t, err)
	require.ElementsMatch(t, []proto.Claim{created, acquired}, f.registerAgain().Claims)

	require.NoError(t, f.Claims.Release(t.Context(), created, true))
	refusal = block.ErrExists
	_, _, err = f.Claims.Create(t.Context(), proto.Claim{ID: 3}, &catalog.Create{At: inRoot("new")})
	require.ErrorIs(t, err, refusal)
	require.Equal(t, []proto.Claim{acquired}, f.registerAgain().Claims)

	require.ErrorIs(t, f.Claims.Release(t.Context(), acquired, true), refusal)
	require.Empty(t, f.nextRegistration().Claims, "a registration ends the claim instead")
}

func TestAReplicaIsDroppedOnlyInTheEpochThatCountedIt(t *testing.T) {
	f := newFakeLeader(t)
	f.store.Set(block.Copy{Version: 1, Tiers: block.Disk})
	drop := func(epoch proto.Epoch) error {
		_, err := proto.DropReplicasCall.Call(f.endpoint, f.endpoint.Addr(), 0, proto.InEpoch[[]block.VersionID]{Epoch: epoch, Body: []block.VersionID{1}})
		return err
	}
	earlier := f.session.Current().Epoch()
	f.registerAgain()
	require.ErrorIs(t, drop(earlier), block.ErrUnregistered)
	require.True(t, f.store.Has(1))
	require.NoError(t, drop(f.session.Current().Epoch()))
	require.False(t, f.store.Has(1))
}
