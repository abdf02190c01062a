// Package upkeep keeps a node's copies whole and sufficient, in the background. A
// Repairer adds the replicas that the master asks for, a Scrubber finds damaged copies,
// and a Quarantine decides what becomes of the files that the store has stopped listing.
//
// Invariants:
//   - A replica that is added for repair counts only once it has been checked and synced,
//     and never evicts another replica.
//   - A quarantined file is deleted only when the catalog durably shows that it is not needed.
//
// No lock outlives a call.
package upkeep
