// Package master is the authority on names.
//
// Every master node has a Server, which keeps a copy of the catalog in a journal. While
// that journal leads, the Server has a Leader, which answers the calls of package proto.
// A term is the life of one Leader. Only the catalog outlasts it: all else is rebuilt as
// the nodes register with the next.
//
// # Tables and parts
//
// A Leader's state is in tables, each a package with no I/O and no clock: sessions,
// leases, reservations, claims, locks, locations, repair, drains, cleanup, replacements and swarms.
// Their package comments define their words.
//
// This package has the parts that do the work, one to a file. A part lists in its fields
// the tables and the other parts that it uses, and these form no cycle. leader.go builds
// them from the bottom up, and route.go says which part answers each call. Each of these
// lists of files follows one event:
//
//   - a put: claim.go, publish.go, change.go, revoke.go, commit.go
//   - a put whose create was deferred: reserve.go, put.go, change.go
//   - the death of a writer's node: liveness.go, claimkeeper.go, cleanup.go (which publishes its pending version)
//   - an fsync of the catalog: collect.go
//   - a lookup: lookup.go, drafts.go, describe.go
//   - a removal: edit.go, change.go, collect.go
//   - the eviction of a memory-only block: heartbeat.go, copies.go, locate.go, cleanup.go
//   - a rewrite reaching the disk: observe.go, replicasync.go, revert.go
//   - a node's arrival and death: register.go, heartbeat.go, liveness.go
//   - a repair: replication.go, repair.go, repairtasks.go
//   - a failover: failover.go
//
// # Invariants
//
//   - Before an entry changes, no node has it cached but the caller, which drops its own.
//     Until it has changed, no node may cache it. So a cached read is as good as asking.
//   - Nothing relies on a name's absence while another node has it reserved.
//   - A term changes no name while a lease from the term before may be in use.
//   - A node is told to delete a replica on disk only after the removal of its version
//     has been synced, or once enough other replicas have been checked and synced.
//   - Nothing is granted to a call whose epoch has ended.
//   - Every call can be repeated safely.
//
// # Locks
//
// One mutex, term.mu, guards all the tables except locks and swarms, which have their
// own. It is one mutex because most decisions read several tables and must take effect
// before any of them changes: a file is removed only if it has no claim and no copy, and
// must be marked as changing before it can get either.
//
// Only table operations and reads of the catalog run under term.mu: no call to a node, no
// use of the journal, no logging and no wait. A method whose name ends in Locked needs
// term.mu and keeps it throughout. Any other method is called without it, and releases it
// in the function that took it. So what a handler read in one critical section may have
// changed by its next, and it calls sessions.Caller.Check before it grants anything.
//
// Work in proportion to the blocks, leases or locks is done in batches: see scan and
// liveness.sweep. One critical section does at most a message's worth, such as a page of a
// listing or a registration, or goes through the nodes or one node's open drafts.
//
// Three mutexes let one goroutine at a time do a slow job, and come before term.mu:
// collector.collecting, masterGroup.changing and cleanup.Evictions.Removing. Only calls
// that need that job wait for them, and none is held with another. The locks of the catalog
// and of the tables come after term.mu.
package master
