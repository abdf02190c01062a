package catalog

import "github.com/blockfs/blockfs/internal/block"

// Observed is what the leader knew about the nodes when it logged a Resolve, a Link
// or a Rename. It is part of the operation, so that every replay decides alike.
//
// Operations of format 1 have none, and must replay as they first ran. So an operation
// without one keeps no Fallback, and pairs the files of a map output by their order
// of arrival alone.
type Observed struct {
	// Holders are the nodes that may have a copy of the version that takes the name.
	Holders []block.NodeID `msgpack:",omitempty"`
	// Syncing is the version that is being replaced, if its replicas are being synced.
	Syncing block.VersionID `msgpack:",omitempty"`
	// Rewritten is the BytesID of the other file of a map output, if a writer has
	// that file open to replace it.
	Rewritten block.VersionID `msgpack:",omitempty"`
}
