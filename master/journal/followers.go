package journal

import (
	"math"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/bootclock"
)

// forever is the age of something that has not happened.
const forever time.Duration = math.MaxInt64

// followers is what a leader knows of how the other masters keep up. Its clock runs through a
// suspend, during which they may well have elected another leader.
type followers struct {
	mu   sync.Mutex
	term uint64
	byID map[ID]follower
}

// follower has the times at which the leader sent requests that were then answered in its term.
type follower struct {
	heard    bootclock.Time // any request
	caughtUp bootclock.Time // one after which it had every committed record
}

// note takes in a follower's answer to a request that was sent at some time.
func (f *followers) note(id ID, term uint64, sent bootclock.Time, caughtUp bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if term < f.term {
		return
	} else if term > f.term {
		f.term, f.byID = term, map[ID]follower{}
	}
	known := f.byID[id]
	if sent.After(known.heard) { // heartbeats overtake a slow batch
		known.heard = sent
	}
	if caughtUp && sent.After(known.caughtUp) {
		known.caughtUp = sent
	}
	f.byID[id] = known
}

// noneToSpare reports whether a leader's group has a silent voter, and would lack a majority
// without one more.
func (f *followers) noneToSpare(group members, leader ID, term uint64) bool {
	live, voters := 0, group.voters()
	for _, m := range group {
		if heard, _ := f.since(m.ID, term); m.Voter && (m.ID == leader || heard < callTimeout) {
			live++
		}
	}
	return live < voters && live <= majorityOf(voters)
}

// since returns how long ago, in a term, a follower was last heard, and last caught up.
func (f *followers) since(id ID, term uint64) (heard, caughtUp time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	age := func(t bootclock.Time) time.Duration {
		if f.term != term || t.IsZero() {
			return forever
		}
		return max(bootclock.Since(t), 0)
	}
	return age(f.byID[id].heard), age(f.byID[id].caughtUp)
}
