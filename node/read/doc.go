// Package read opens versions for reading: from this node's store, or else from a
// Source elsewhere. It knows nothing of the network, which is behind Peers.
//
// A get reads top to bottom in get.go. Under it are these layers, each of which uses
// only those after it:
//
//	Version        an open version, shared by reference count
//	decompressor   the plain bytes of a compressed version
//	fetchReader    one reader's position in a fetch, and its read-ahead
//	fetch          a cached copy that is being filled, shared by the node's readers
//	directReader   reads that leave no copy: a range, or a version that there is no room for
//	sourcePool     chooses sources, checks their chunks, and fails over between them
//	Source         a peer, a relay, or a file on this host
//
// Every remote read, whole or partial, and every repair, goes through a sourcePool. Beside
// these layers, a batcher brings small blocks into the store before they are read.
//
// Invariants:
//   - No byte from a source is served or stored before it has matched its checksum.
//     For part of a chunk (ReadPart), it is the source that checks.
//   - A version that is open can be read to its end, even if it is removed meanwhile:
//     it is in a local copy, or a source keeps it.
//
// Lock order: decompressor.mu, directReader.mu, then one of fetchTable.mu,
// fetchReader.mu, fetch.mu, sourcePool.mu and batcher.mu. The first two guard one open
// version's buffers, and are held while those are filled. The others are never held
// across a call to the master or to a source.
package read
