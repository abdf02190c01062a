// Package client is a node's end of the protocol with the leading master.
//
// A Client only starts, stops and connects its parts. A node calls five of them:
//
//   - Names looks up, lists and changes the catalog, through a cache.
//   - Claims tells the leader of open drafts, and publishes their versions.
//   - Locks takes advisory file locks, and knows which have been lost.
//   - Copies finds and places copies, and reports this node's.
//   - Admin makes the calls behind commands such as status and drain.
//
// Names and Claims share creates, which defers the creates that the node has reservations for
// (see package deferred), and the releaseQueue.
//
// The others work in the background. The registrar registers the node whenever its
// link to the leader has ended (see package session). The heartbeat reports copies, and
// renews the lease and locks. The replicaKeeper adds and drops copies when the leader
// says so. The invalidator keeps the kernel's cache in step with package namecache.
//
// # Invariants
//
//   - Only the catalog outlives a leader. So the client records each claim and lock,
//     and sends them all, with every copy, each time it registers.
//   - When a link ends, the name cache is emptied at once. The node registers again
//     only once the kernel has no names from that cache either.
//   - A revocation is answered only once the kernel has forgotten its names.
//   - A call that uses a file's name or number comes after the file's deferred create.
//   - A heartbeat waits for neither a disk nor the kernel, since either may hang.
//
// # Locks
//
// Each type has its own mutex, under which it does no I/O. Three more locks only put
// slow steps in order, and no cached lookup waits for them:
//
//   - heartbeat.sending is held across a report, and across a registration.
//   - Locks.granting is shared by lock calls. A registration takes it after
//     heartbeat.sending, to wait for them.
//   - invalidator.flushing is held while the kernel is told of invalidations. Neither
//     of the other two is held then.
package client
