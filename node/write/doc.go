// Package write keeps the files that are open for writing on this node. Each has a
// Draft, which its Writers share, and which package publish turns into the file's next
// version when the last of them closes.
//
// A draft is a state machine: state.go has the states and every transition. In the
// order in which a put meets them, open.go and deferred.go make the draft, edit.go changes it,
// flush.go prepares its version at a close that may be the last, and close.go
// publishes that version once the kernel confirms it. An ordinary file is also published
// while it is open: live.go decides when, and checkpoint.go does it.
//
// Invariants:
//   - A version is pending in the catalog, with its replicas stored, before the close
//     that ends its draft returns. The exceptions are a close that could not be judged
//     (MarkUndecided), and bytes that change after the last flush. Those are prepared at
//     the release, where a failure is only logged.
//   - A put is published only as it was at a close that seemed to be its last. If that close
//     was not the last, its version is withdrawn, normally after pendingPutTimeout. Part of a
//     put can be published only if the node dies, or loses the master, before that.
//   - What was written to an ordinary file on disk is published, or else left for
//     package recovery, unless the file is removed while it is open.
//
// Lock order: Draft.mu, then the table's or the schedule's. Draft.mu covers one file, and is held during
// calls to the store and the master. So a lookup, and a question from the master, read
// only the draft's atomic fields, unless the master asks for a withdrawal. What else it
// asks for is scheduled. The table's lock covers only its map.
package write
