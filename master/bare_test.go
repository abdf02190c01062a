package master

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// fakeJournal applies transactions straight to a catalog.
type fakeJournal struct {
	catalog *catalog.Catalog
	during  func() // runs at the start of each write and sync
	failure error
}

func (j *fakeJournal) Apply(txn *catalog.Txn) catalog.Result {
	if err := j.Sync(); err != nil {
		return catalog.Result{Err: err}
	}
	return j.catalog.Apply(txn)
}

func (j *fakeJournal) Sync() error {
	if j.during != nil {
		j.during()
	}
	return j.failure
}

// bareLeader has no Raft, network or workers. A test calls its parts directly.
type bareLeader struct {
	*Leader
	t      *testing.T
	fake   *fakeJournal
	lastID uint64
}

// newBareLeader returns a leader that awaits the reports of some nodes.
func newBareLeader(t *testing.T, nodes ...block.NodeID) *bareLeader {
	names := catalog.New()
	for _, node := range nodes {
		require.NoError(t, names.Apply(catalog.NewTxn(0, catalog.Op{Start: &catalog.Start{Node: node, Name: string(node)}})).Err)
	}
	l := &bareLeader{Leader: newLeader(Config{Log: quiet}, newGossipView(), names, nil), t: t, fake: &fakeJournal{catalog: names}, lastID: 1 << catalog.RunShift}
	l.committer.journal, l.heartbeats.sinceQuorum = l.fake, func() time.Duration { return 0 }
	l.reserver.journalFull = func() bool { return true } // it then grants no reservation, which no node here could give back
	t.Cleanup(l.close)
	return l
}

func (l *bareLeader) newID() uint64 {
	l.lastID++
	return l.lastID
}

func (l *bareLeader) locked(f func()) {
	l.term.mu.Lock()
	defer l.term.mu.Unlock()
	f()
}

// register starts an epoch, in which the node has not reported yet.
func (l *bareLeader) register(node block.NodeID) sessions.Caller {
	req := proto.RegisterRequest{Node: block.Node{ID: node, Name: string(node)}, Attempt: int64(l.newID())}
	epoch, _, err := l.registrar.startEpoch(req, earlierRun{})
	require.NoError(l.t, err)
	caller, err := l.sessions.Caller(epoch)
	require.NoError(l.t, err)
	return caller
}

// report sends a heartbeat that lists all of a node's copies.
func (l *bareLeader) report(caller sessions.Caller, copies ...block.Copy) proto.Orders {
	req := proto.HeartbeatRequest{Copies: copies}
	for _, c := range copies {
		req.Digest.Toggle(c)
	}
	reply, err := l.heartbeats.heartbeat(caller, req)
	require.NoError(l.t, err)
	return reply.Orders
}

func (l *bareLeader) join(node block.NodeID) sessions.Caller {
	caller := l.register(node)
	l.report(caller)
	return caller
}

// fill puts small blocks on a node an hour ago, with ids and times as long as real ones.
func (l *bareLeader) fill(holder sessions.Caller, blocks int, level block.Level) (copies []block.Copy) {
	now := time.Now().Add(-time.Hour).UnixNano()
	for i := range blocks {
		ino := block.Ino(1<<catalog.RunShift + 5*i)
		v := block.Version{ID: block.VersionID(ino + 1), Level: level, Size: 6000, Sums: block.MakeSums(6000)}
		for _, op := range []catalog.Op{
			{Create: &catalog.Create{At: inRoot(fmt.Sprint("rdd_3_", 700_000+i)), Ino: ino, Mode: syscall.S_IFREG | 0o644, UID: 1000, GID: 1000}},
			{Prepare: &catalog.Prepare{Ino: ino, Pending: catalog.Pending{Version: v, Mtime: now}}},
			{Resolve: &catalog.Resolve{Ino: ino, Version: v.ID, Publish: true}},
		} {
			now += int64(time.Millisecond)
			require.NoError(l.t, l.term.catalog.Apply(&catalog.Txn{Time: now, Ops: []catalog.Op{op}}).Err)
		}
		copies = append(copies, block.Copy{Version: v.ID, Tiers: block.Memory})
	}
	require.NoError(l.t, l.heartbeats.copies.record(holder, copies))
	return copies
}

// claimNew begins the put of a new block.
func (l *bareLeader) claimNew(caller sessions.Caller, name string) (proto.Claim, proto.NamesReply, error) {
	claim := proto.Claim{ID: l.newID(), File: block.Ino(l.newID()), Version: block.VersionID(l.newID()), Exclusive: true}
	create := &catalog.Create{At: inRoot(name), Ino: claim.File, Mode: syscall.S_IFREG, FirstPut: true}
	reply, err := l.claimer.claim(caller, proto.ClaimRequest{Claim: claim, Create: &catalog.Op{Create: create}, OpID: l.newID()})
	return claim, reply, err
}

// put publishes a new block with one replica, on disk.
func (l *bareLeader) put(caller sessions.Caller, name string) block.Copy {
	claim, _, err := l.claimNew(caller, name)
	require.NoError(l.t, err)
	held := block.Copy{Version: claim.Version, Tiers: block.Disk}
	prepare := &catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: block.Version{ID: claim.Version, Level: block.DefaultLevel}}}
	_, err = l.publisher.prepare(caller, proto.PrepareRequest{
		Claim: claim.ID, Op: catalog.Op{Prepare: prepare}, OpID: l.newID(), Holders: map[block.NodeID]block.Copy{caller.Node.ID: held},
	})
	require.NoError(l.t, err)
	publish := &catalog.Resolve{Ino: claim.File, Version: claim.Version, Publish: true}
	_, err = l.publisher.resolve(caller, proto.ResolveRequest{Claim: claim.ID, Op: catalog.Op{Resolve: publish}, Release: true})
	require.NoError(l.t, err)
	return held
}

func (l *bareLeader) remove(caller sessions.Caller, name string) error {
	_, err := l.editor.change(caller, proto.ChangeRequest{Op: catalog.Op{Remove: &catalog.Remove{At: inRoot(name)}}, OpID: l.newID()})
	return err
}

func (l *bareLeader) lookup(caller sessions.Caller, name string) proto.NameInfo {
	reply, err := l.reader.lookup(caller, proto.LookupRequest{Key: inRoot(name)})
	require.NoError(l.t, err)
	return reply.Names[0]
}
