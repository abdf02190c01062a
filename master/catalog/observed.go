package catalog

import "github.com/blockfs/blockfs/internal/block"

// Observed is what the leader knew about the nodes when it committed a Settle or a
// Rename. It is logged with the operation, so that every replay decides alike.
//
// Operations of format 1 have none. They keep no fallback, and pair the files of a
// map output by their order of arrival alone, as they did when they were logged.
type Observed struct {
	// Holders are the nodes that may have a copy of the version that takes the name.
	Holders []block.NodeID `msgpack:",omitempty"`
	// Syncing is the version that is being replaced, if its replicas are being synced.
	Syncing block.VersionID `msgpack:",omitempty"`
	// Rewritten is the Origin of the other file of a map output, if a writer has
	// that file open to replace it.
	Rewritten block.VersionID `msgpack:",omitempty"`
}
