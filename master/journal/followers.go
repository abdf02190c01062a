package journal

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/bootclock"
)

// followers is what a leader knows of how the other masters keep up. Its clock runs
// through a suspend, during which they may well have elected another leader.
type followers struct {
	mu   sync.Mutex
	byID map[ID]follower
}

// follower has the times at which the leader sent messages that were then accepted.
type follower struct {
	term     uint64
	heard    bootclock.Time // any message
	caughtUp bootclock.Time // one after which it had every committed record
}

// note takes in a follower's reply.
func (f *followers) note(id ID, sent bootclock.Time, req *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) {
	if reply.Term != req.Term {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.byID[id]
	if known.term > req.Term {
		return
	} else if known.term < req.Term {
		known = follower{term: req.Term}
	}
	if sent.After(known.heard) { // heartbeats overtake a slow batch
		known.heard = sent
	}
	if reply.Success && !isHeartbeat(req) && req.PrevLogEntry+uint64(len(req.Entries)) >= req.LeaderCommitIndex {
		known.caughtUp = sent
	}
	f.byID[id] = known
}

// since returns how long ago, in a term, a follower was last heard, and last caught up.
func (f *followers) since(id ID, term uint64) (heard, caughtUp time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.byID[id]
	age := func(t bootclock.Time) time.Duration {
		if known.term != term || t.IsZero() {
			return math.MaxInt64
		}
		return max(bootclock.Since(t), 0)
	}
	return age(known.heard), age(known.caughtUp)
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}
