package read

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// Source is one place from which one version's stored bytes can be read. One goroutine
// uses it at a time, and ends it with Release or Abort.
//
// It fails with block.ErrNotFound if it does not have the version. After any failure it
// is aborted, and another is tried.
type Source interface {
	// Request asks for a run of whole chunks, which may be empty. With keep, the source
	// keeps the version for later requests, even if that is removed meanwhile.
	Request(offset, length int64, keep bool) error
	// ReadChunk fills p with the next chunk of that run, which is at offset. The caller
	// checks it.
	ReadChunk(p []byte, offset int64) error
	// ReadPart fills p from within one chunk, and keeps the version. It needs no Request.
	// The caller cannot check part of a chunk, so the source must, and fail with block.ErrCorrupt.
	ReadPart(p []byte, offset int64) error
	// Release ends a source from which all that was requested has been read.
	Release()
	// Abort ends a source in any state.
	Abort()
}

// Peers is how a Reader reaches other nodes.
type Peers interface {
	// Member returns a node by its id, if it is alive. It does not wait.
	Member(id block.NodeID) (block.Node, bool)
	// Source returns a source at a node that has a copy. It does no I/O yet. The
	// timeout bounds each step of the source, and the end of ctx cuts it off.
	Source(ctx context.Context, holder block.Node, v block.Version, timeout time.Duration) Source
	// RelaySource is Source for a node that may itself still be fetching the version.
	RelaySource(ctx context.Context, relay block.Node, v block.Version, timeout time.Duration) Source
	// ReadBatch fills p with several small versions, end to end and unchecked.
	ReadBatch(holder block.Node, versions []block.Version, p []byte) error
	// ReportDamage says that a node has served bytes that failed their check. It does not wait.
	ReportDamage(holder block.Node, v block.Version)
}
