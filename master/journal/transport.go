package journal

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/bootclock"
)

const (
	maxIdleConns = 2 // to each other master
	// rpcTimeout bounds a call to another master. It is extended while the call's bytes
	// are still arriving: see outgoing.
	rpcTimeout = 2 * time.Second
	// maxBatch bounds the bytes of the records in one call, unless there is only one.
	maxBatch = 256 << 10
	// Records are offered to a silent follower every resendDelay, for resendTerm.
	resendDelay, resendTerm = 100 * time.Millisecond, time.Minute
)

// transport carries Raft between masters, and notes who follows this one.
type transport struct {
	*raft.NetworkTransport
	self ID
	life context.Context
	raft atomic.Pointer[raft.Raft]

	followers followers
}

func newTransport(disk *files, cfg Config, self ID) *transport {
	t := &transport{self: self, followers: followers{byID: map[ID]follower{}}}
	streams := newStreams(disk, cfg, self, t.hasOthers)
	t.life = streams.life
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams, Logger: unheard, Timeout: rpcTimeout, MaxPool: maxIdleConns,
		MaxRPCsInFlight: 1, // so that every message comes through AppendEntries
	})
	return t
}

// hasOthers is false for a lone master. A leader that calls one has taken an old copy
// of a member for that member, and their logs may differ where Raft believes them equal.
func (t *transport) hasOthers() bool {
	r := t.raft.Load()
	if r == nil {
		return false
	}
	members := r.GetConfiguration().Configuration().Servers
	return len(members) != 1 || ID(members[0].ID) != t.self
}

// AppendEntries retries by itself. Raft's own retries back off so far that a
// follower that had come back could wait ten seconds before it counted again.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	req.Entries = firstBatch(req.Entries) // Raft goes on from the last one in the request
	for began := time.Now(); ; time.Sleep(resendDelay) {
		sent := bootclock.Now()
		err := t.NetworkTransport.AppendEntries(id, target, req, reply)
		if err == nil {
			t.followers.note(ID(id), sent, req, reply)
		}
		if err == nil || isHeartbeat(req) || !t.leads(req.Term) || time.Since(began) > resendTerm {
			return err
		}
	}
}

// firstBatch returns as many records as one call should carry, so that a failure on a
// slow link costs little of what has been sent.
func firstBatch(records []*raft.Log) []*raft.Log {
	size := 0
	for i, record := range records {
		if size += len(record.Data); size > maxBatch && i > 0 {
			return records[:i]
		}
	}
	return records
}

func (t *transport) leads(term uint64) bool {
	r := t.raft.Load()
	return t.life.Err() == nil && r != nil && r.State() == raft.Leader && r.CurrentTerm() == term
}

// electSelf starts an election at once, so that a lone master need not wait out
// the election timeout.
func (t *transport) electSelf() {
	req := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	_ = t.TimeoutNow(raft.ServerID(t.self), raft.ServerAddress(t.self), &req, &raft.TimeoutNowResponse{}) // if this fails, the usual election follows
}
