// Package master is the authority on names.
//
// Every node has a client.Client. Every master node also has a Server,
// which keeps a copy of the catalog in a journal. While that journal leads, the
// Server has a Master, which answers the clients' calls (package proto, route.go).
//
// Only the catalog is durable. All else is soft state, which lasts for one Master
// and is rebuilt as the nodes register with the next.
//
// # Words
//
//   - A term is one Master's time as the leader. It starts with a takeover, in
//     which the Master waits for the nodes to report.
//   - A session is what a Master knows of one live node.
//   - An epoch is one registration within a session; the node's end of it is a
//     link. Whenever either side is in doubt, it ends the epoch, and the node
//     registers again and says all that it has.
//   - A lease lets a node cache the names in a directory. A revocation takes some
//     of those names back.
//   - A claim tells the master of an open draft. The draft's version is prepared,
//     which makes it pending, and then settled: published or withdrawn.
//   - A holding is one node's copy of a version.
//   - Collecting deletes the copies of versions that are gone. Tidying is the
//     reverse: it removes the names whose writer or last copy is gone.
//   - A need is a version with too few or too many replicas. Repair turns needs
//     into chores, in which a node adopts a replica or trims one.
//
// # Invariants
//
//   - Before an entry changes, no node has it cached, and until it has changed
//     no node may cache it. So a cached read is as good as asking.
//   - A term changes nothing while a lease of the one before may be in use.
//   - A node is told to delete a replica on disk only after the removal of its
//     version has been synced, or once enough others have been checked and synced.
//   - Every call can be repeated safely.
//
// # Locks
//
// A Master's order is any one of collecting, tidying, enrolling, overviewing and
// searching; then mu; then the catalog's own. Handlers and most helpers run with
// mu held; the workers of newMaster take it themselves. No call to a node, and no
// write to the journal, is made under mu: a method that waits gives it up
// meanwhile (see wait.go), so what its caller read before may have changed.
package master
