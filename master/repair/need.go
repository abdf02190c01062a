package repair

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// A need whose round has failed is tried again after a pause that doubles.
const firstRetry, lastRetry = time.Second, 30 * time.Second

// Need is a version with too few replicas, or too many. It has at most one task at a
// time. It is worked on in rounds, in each of which a node is tried at most once.
type Need struct {
	Version block.VersionID

	found    time.Time
	due      time.Time
	retry    time.Duration  // the pause after the last round that failed
	assigned bool           // some node has a task for it
	stuck    bool           // a whole round has failed, and nothing has succeeded since
	excluded []block.NodeID // nodes not to ask again in this round
	verified []block.NodeID // nodes that have checked and synced their replica in this round
	failure  error          // the latest
}

// Assign records that some node has been given a task for the need.
func (n *Need) Assign() { n.assigned = true }

// Unassign records that the task has ended, or has been dropped.
func (n *Need) Unassign() { n.assigned = false }

// Assigned reports whether some node has a task for the need.
func (n *Need) Assigned() bool { return n.assigned }

// Verify records that a node has a replica that it has just checked and synced.
func (n *Need) Verify(node block.NodeID) { n.verified, n.stuck = append(n.verified, node), false }

// Verified reports whether Verify has been called for a node in this round.
func (n *Need) Verified(node block.NodeID) bool { return slices.Contains(n.verified, node) }

// Fail records why a node cannot have a replica, and excludes it from this round.
func (n *Need) Fail(node block.NodeID, why error) {
	n.excluded, n.failure = append(n.excluded, node), why
}

// Dropped records that a node has been told to drop its replica. Whether or not it has
// done so, that replica cannot be counted on, and the node is excluded from this round.
func (n *Need) Dropped(node block.NodeID) {
	n.excluded = append(n.excluded, node)
	n.verified = slices.DeleteFunc(n.verified, func(other block.NodeID) bool { return other == node })
}

// Excluded lists the nodes not to ask again in this round.
func (n *Need) Excluded() []block.NodeID { return n.excluded }

// Postpone ends a round in which nothing worked.
func (n *Need) Postpone(now time.Time) {
	n.retry = min(max(2*n.retry, firstRetry), lastRetry)
	n.due, n.excluded, n.verified, n.stuck = now.Add(n.retry), nil, nil, true
}

// Hurry makes the need due now, and lets every node be tried again.
func (n *Need) Hurry() { n.due, n.retry, n.excluded, n.stuck = time.Time{}, 0, nil, false }

// Stuck reports whether a whole round has failed, and nothing has succeeded since.
func (n *Need) Stuck() bool { return n.stuck }

// Failure returns the latest error that Fail was given, or nil.
func (n *Need) Failure() error { return n.failure }
