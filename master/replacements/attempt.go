package replacements

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/sessions"
)

// Attempt is a request to every node with a replica of a version to sync it.
// Its exported fields never change.
type Attempt struct {
	Replacement *Replacement
	Version     block.Version
	Verify      bool // each replica must first be checked against its checksums

	unanswered int
	synced     bool                // by some holder
	failedOn   *sessions.Session   // some holder that failed, but may still have a good replica
	lacking    []*sessions.Session // holders whose replica is bad or missing
	done       chan struct{}
}

// Attempt returns the attempt that is under way, or nil.
func (r *Replacement) Attempt() *Attempt { return r.attempt }

// StartAttempt starts an attempt that will get so many answers.
func (r *Replacement) StartAttempt(v block.Version, holders int) *Attempt {
	r.attempt = &Attempt{Replacement: r, Version: v, Verify: r.MayBeTorn(), unanswered: holders, done: make(chan struct{})}
	return r.attempt
}

// Answer records a holder's answer, and reports whether it was the last.
func (a *Attempt) Answer(from *sessions.Session, err error) (last bool) {
	switch {
	case from.Ended(): // another run of the node may have answered, with a replica that nobody checked
	case err == nil:
		a.synced = true
	case errors.Is(err, block.ErrNotFound), errors.Is(err, block.ErrCorrupt):
		a.lacking = append(a.lacking, from)
	default:
		a.failedOn = from
	}
	a.unanswered--
	return a.unanswered == 0
}

// Synced reports whether some holder has synced the version.
func (a *Attempt) Synced() bool { return a.synced }

// FailedOn reports whether a holder is the latest to have failed for a reason other
// than a bad or missing replica.
func (a *Attempt) FailedOn(s *sessions.Session) bool { return a.failedOn == s }

// Lacking lists the holders that have said that their replica is bad or missing.
func (a *Attempt) Lacking() []*sessions.Session { return a.lacking }

// Done returns a channel that Finish closes.
func (a *Attempt) Done() <-chan struct{} { return a.done }

// Finish ends an attempt, once the leader has acted on all of its answers.
func (a *Attempt) Finish(now time.Time) {
	r := a.Replacement
	r.attempt, r.failedOn = nil, nil
	if !a.synced {
		r.failedOn, r.failedAt = a.failedOn, now
	}
	close(a.done)
}
