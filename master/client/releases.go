package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/deferred"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// The release of a put waits for the next put's call to carry it. In a shared directory a lookup
// comes between the two. So it waits for twice as long as the last call took, within these bounds.
const (
	minLinger = 2 * time.Millisecond
	maxLinger = 20 * time.Millisecond
)

// releaseQueue holds back the releases in a burst of small puts, so that each put is one call
// and one record. A version that is pending meanwhile is as safe as one that is published. But
// its readers wait, so a release is not held back once this node has asked about its file.
type releaseQueue struct {
	held *heldClaims
	send func(proto.Release) // makes a call of its own

	mu       sync.Mutex
	releases []*release // oldest first
	lastPut  time.Time  // when the latest put's call ended
	linger   time.Duration
	timer    *time.Timer
	armed    bool
}

// release is that of one put. The queue's lock guards it.
type release struct {
	proto.Release
	name   catalog.Key
	state  releaseState
	queued time.Time
	sent   chan struct{} // closed once the leader has it, or will get it by a registration
}

type releaseState uint8

const (
	releaseExpected releaseState = iota // the put's version is pending, and its file is still open
	releaseWaiting
	releaseSending
)

func newReleaseQueue(held *heldClaims, send func(proto.Release)) *releaseQueue {
	q := &releaseQueue{held: held, send: send, linger: minLinger}
	q.timer = time.AfterFunc(q.linger, q.sendOverdue)
	q.timer.Stop()
	return q
}

// expect comes before a put's call. It lets the put's release wait, if the put is part of a burst.
func (q *releaseQueue) expect(claim proto.Claim, name catalog.Key) {
	const maxReleases = 4 * proto.MaxReleasesPerPut
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.lastPut) < q.linger && len(q.releases) < maxReleases {
		q.releases = append(q.releases, &release{Release: releaseOf(claim), name: name, sent: make(chan struct{})})
	}
}

func releaseOf(claim proto.Claim) proto.Release {
	return proto.Release{Claim: claim.ID, File: claim.File, Version: claim.Version}
}

// putEnded comes after a put's call, which took some time.
func (q *releaseQueue) putEnded(took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastPut, q.linger = time.Now(), min(max(2*took, minLinger), maxLinger)
}

// forget undoes expect.
func (q *releaseQueue) forget(file block.Ino) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releases = slices.DeleteFunc(q.releases, func(r *release) bool { return r.File == file && r.state == releaseExpected })
}

// add takes over the release of a claim, and reports false if the caller must send it.
func (q *releaseQueue) add(claim proto.Claim) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.releases, func(r *release) bool { return r.Release == releaseOf(claim) })
	if i < 0 {
		return false
	}
	q.releases[i].state, q.releases[i].queued = releaseWaiting, time.Now()
	if !q.armed {
		q.armed = true
		q.timer.Reset(q.linger)
	}
	return true
}

// take returns the releases that are waiting, for a put's call to carry.
func (q *releaseQueue) take() (taken []*release) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.releases {
		if r.state == releaseWaiting && len(taken) < proto.MaxReleasesPerPut {
			r.state, taken = releaseSending, append(taken, r)
		}
	}
	return taken
}

// carried follows that call. If it has failed, each release gets a call of its own.
func (q *releaseQueue) carried(l *session.Link, taken []*release, err error) {
	for _, r := range taken {
		if err == nil && q.held.forgetIfAlive(l, r.Claim) == nil {
			q.remove(r)
		} else {
			go q.sendAlone(r)
		}
	}
}

func (q *releaseQueue) sendAlone(r *release) {
	q.send(r.Release)
	q.remove(r)
}

func (q *releaseQueue) remove(r *release) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releases = slices.DeleteFunc(q.releases, func(other *release) bool { return other == r })
	close(r.sent)
}

// sendOverdue runs on the timer, which stays armed through a burst: that is cheaper than a timer for each put.
func (q *releaseQueue) sendOverdue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.linger
	q.armed = false
	for _, r := range q.releases {
		if r.state != releaseWaiting {
			continue
		}
		if left := q.linger - time.Since(r.queued); left > 0 {
			q.armed, next = true, min(next, left)
		} else {
			r.state = releaseSending
			go q.sendAlone(r)
		}
	}
	if q.armed {
		q.timer.Reset(next)
	}
}

// hurry sends the releases of the files that some keys lead to, and reports whether there were
// any. One that is yet to come will not be held back. It waits only briefly, since a caller that
// goes on too soon is held by the leader instead.
func (q *releaseQueue) hurry(keys []catalog.Key) bool {
	waits := q.startSending(keys)
	if len(waits) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), proto.PollWait)
	defer cancel()
	for _, sent := range waits {
		_ = task.Await(ctx, sent)
	}
	return true
}

func (q *releaseQueue) startSending(keys []catalog.Key) (waits []chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releases = slices.DeleteFunc(q.releases, func(r *release) bool {
		if !slices.ContainsFunc(keys, func(key catalog.Key) bool { return deferred.Names(key, r.File, r.name) }) {
			return false
		}
		if r.state == releaseWaiting {
			r.state = releaseSending
			go q.sendAlone(r)
		}
		if r.state == releaseSending {
			waits = append(waits, r.sent)
		}
		return r.state == releaseExpected
	})
	return waits
}
