// Package catalog is the cluster's tree of names, with each file's attributes and
// versions. It is a deterministic state machine, which every master runs on the
// same transactions. It holds nothing that can be rebuilt from the nodes, and its
// only I/O is on the stream that a snapshot is written to or read from.
//
// A [Dirent] is a name in a directory, and leads to an [Inode], which is the file.
// A lookup returns both, as an [Entry]. A [Txn] is a list of operations ([Op]) that
// take effect together, and is the only thing that changes a running catalog.
//
// # Parts
//
// Each part keeps its own data consistent, and changes no other part. An operation's
// apply method coordinates them, and an undoLog takes their changes back if a later
// operation of the same transaction fails.
//
//	tree          names and inodes, stored in an index    tree.go, index.go, further.go
//	versionTable  which file needs which version          versions.go
//	pairTable     which map output files belong together  pair.go
//	nodeTable     the nodes that have joined              nodes.go
//	history       how far the catalog has come            history.go
//	appliedIDs    which transactions have taken effect    applied.go
//
// # Invariants
//
//   - The same transactions in the same order make the same catalog. So a
//     transaction carries its time and its ids, and Apply never reads the clock.
//   - A transaction takes effect wholly or not at all, and at most once.
//   - The entries form one tree, in which a directory has one name. Any other inode has
//     up to MaxLinks, counts them, and lasts until the last is removed.
//   - A transaction changes only what its Touches lists. For a linked file, that takes
//     the leader's help: see LinkedFiles.
//   - An Entry that has been handed out never changes.
//
// # Stored formats
//
// The package does all of its own encoding: journal records (record.go), snapshots
// (snapshot.go), and the packed entries that memory, snapshots and messages share
// (packed.go). The msgpack names of the fields of Txn, of every operation and of a
// snapshot's header are stored, and so is the layout of a packed entry.
//
// A later build can add fields and operations without a new format number. It marks
// those that an earlier build may ignore: see codec.Strict and packed.go. Anything else
// that is unknown is an error, so that the master stops and never skips a change.
// legacy.go reads the formats that came before the current ones.
//
// # Locks
//
// Catalog.mu is the only lock, and covers all the parts. It is held while List yields.
package catalog
