// Package peer holds both ends of every call between nodes. A Client makes the calls,
// and a Server answers them. Each file has one protocol, or one end of one:
//
//	read.go, source.go, samehost.go, serve.go   read a version from a holder or a relay
//	batch.go                                    read many small versions at once
//	replicate.go, transfer.go, receive.go       send a replica while it is written
//	sync.go, verify.go, scrub.go                have a holder sync or check its copies
//	cache.go, broadcast.go                      list, add or drop copies on every node
//	retire.go                                   stop a node that has been drained
//
// Invariants:
//   - A peer has proved that it has the secret, but not that it is free of faults. Its
//     numbers are validated before they reach an index or an allocation.
//   - A replica is sealed only once it matches the version's checksums.
//   - Only a holder condemns its copy, since bytes can also be damaged on the way.
//
// The package has no shared state, and so no lock order. Each conversation belongs to
// one goroutine at a time.
package peer
