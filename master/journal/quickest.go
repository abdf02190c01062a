package journal

import "slices"

// quickest is the followers whose answers a leader has lately needed, the latest first. It sends
// them each entry at once, and the others in batches, which saves a message each way and a write
// for every transaction. A list is never changed in place.
type quickest []ID

// with returns the list after a voter's answer has been needed. It has no more followers than make
// a majority with the leader.
func (q quickest) with(id ID, voters int) quickest {
	if slices.Contains(q, id) {
		return q
	}
	next := append(quickest{id}, q...)
	return next[:min(len(next), majorityOf(voters)-1)]
}

// needs reports whether a follower must be sent entries at once. Until enough have answered, all must.
func (q quickest) needs(id ID, voters int) bool {
	return len(q) < majorityOf(voters)-1 || slices.Contains(q, id)
}
