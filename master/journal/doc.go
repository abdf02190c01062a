// Package journal makes the catalog durable, and the same on every master, by applying its
// transactions through a Raft log. It and its subpackages are the only importers of Raft.
//
// A transaction becomes a record, which passes through these parts:
//
//	Term       the leader's interface: Apply, Sync and changes of membership
//	consensus  Raft itself, with no I/O; it hands its work to the parts below
//	writer     appends entries to the log (package wal)
//	sender     reaches the other masters, whose receiver answers once their writer is done
//	applier    applies committed entries to the stateMachine, which holds the catalog
//	syncer     syncs the log, beside the writer
//	compactor  replaces the start of the log with a snapshot
//
// Each part takes its work from a queue, in batches, so concurrent transactions share calls
// and writes. A goroutine that finds a queue idle may do its work, so a lone transaction wakes
// one thread on one follower, and no other: see Term.commit.
//
// # Committed and durable
//
// An entry is committed once a majority has written it, and durable once a majority has synced
// it or a later entry, in that entry's own term. Durable is what Raft's proof calls committed:
// it holds through any power cut. That proof also needs terms and votes to last, so they are
// synced before they count. So are the first entry of each term and every change of membership,
// which are therefore durable as soon as they are committed.
//
// A power cut to a majority can undo entries that are only committed, so nothing that lasts may
// depend on them. Followers are told only the durable index as the commit index, only that is
// stored, and only durable states become snapshots. The leader alone applies more. If a later
// leader turns out to lack some of that, the journal breaks with errUndone, and opening it
// again goes back to what is durable.
//
// # The reboot guard
//
// The log records the boot in which it is being written, until it is closed. A journal that
// finds another boot there may have lost entries that it had acknowledged. It is guarded, and
// the log says so until the guard lifts. A process that was only killed has lost nothing. A failed
// sync can lose entries too, so a log that is shorter when its process opens it again is guarded.
//
// The first entry of each term is synced, so the lost entries are of the term of the last one
// that is left. The end of that term is the guard's bound. A heartbeat from that term's leader
// lowers the bound to the end of the leader's log. The guard lifts when the log reaches the bound.
//
// Raft is safe because some voter in any majority has each committed entry, and refuses a
// candidate that lacks it. A guarded master still votes and campaigns, but its vote proves that
// much only if the candidate's log reaches its bound, or if another of the voters led that term
// and has kept its log. Call such a vote sound, like that of any master with no guard. A candidate
// counts its votes, its own among them, only when one of these holds:
//
//  1. A majority has given sound votes. Raft's argument applies.
//  2. Every voter has voted for it. It then has each committed entry that any voter has kept.
//  3. A majority is guarded and has voted for it, for majorityCutPatience. A power cut to a
//     majority may undo what was not durable, and the candidate has all that was. The wait
//     lets a master that has lost nothing win by the first two rules.
//
// So a power cut to a minority undoes nothing, whatever becomes of the leader. With two voters
// the second rule elects the longer log. The price is that a guarded master and one other cannot
// elect a leader while the third is away, unless the other was the leader. A leader that has no
// voter to spare therefore syncs every entry, and records no boot.
//
// The second rule would fail if the candidate had missed a change of voters. So the leader syncs
// every entry until the change is in effect, and then appends an empty one. A candidate that it
// votes for has that entry, and was told with it that the change is committed.
//
// A leader that has counted a lost acknowledgement needs no correction, since the guard stands in
// for the entry. When the follower refuses an append, the leader sends the entries again.
//
// # Other invariants
//
//   - A record that cannot be replayed breaks the journal. It is never skipped.
//   - A journal whose disk fails is broken too: from then on it stores nothing and says
//     nothing to other masters, as if it had crashed. Close it, and open it again. One whose
//     disk hangs falls silent until the disk answers: see DiskHangs.
//
// Lock order: consensus.mu, then sender.mu, then a queue's or followers.mu. No I/O happens
// under these. stateMachine.mu is taken before the catalog's lock, and never with the others.
package journal
