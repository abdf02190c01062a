// Package proto is the protocol between nodes and the leading master: the calls,
// their messages, and the timings and limits that both ends must agree on.
//
// It holds no state and takes no lock. Package master answers the calls that are
// named "master.*". Packages client and node answer those named "node.*".
//
// A node first registers, which gives it an Epoch. Most calls carry that epoch,
// and the leader refuses them once it has ended the epoch. The node then registers
// again, and reports all its copies, claims and locks afresh.
//
// Every call is safe to repeat, because a caller that gets no answer cannot tell
// whether the call took effect.
//
// A call to the caller's own process shares its request and reply instead of
// copying them, so neither end may change a message that has been sent.
package proto
