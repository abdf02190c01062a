package proto

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// Calls about drafts. A put makes the first three, in this order, unless PutCall does for it.
var (
	// ClaimCall tells the leader of an open draft, and returns its file.
	ClaimCall = SessionMethod[ClaimRequest, NamesReply]{Name: "master.claim", Pipelined: true}
	// PrepareCall makes a claimed draft's version pending.
	PrepareCall = SessionMethod[PrepareRequest, NamesReply]{Name: "master.prepare", Pipelined: true}
	// ResolveCall publishes or withdraws a pending version, and can end its claim.
	ResolveCall = SessionMethod[ResolveRequest, NamesReply]{Name: "master.resolve", Pipelined: true}
	// AwaitTurnCall returns when it is the caller's turn to claim a file.
	AwaitTurnCall = SessionMethod[block.Ino, None]{Name: "master.await-turn"}
	// CheckSyncedCall is LookupCall for a file that is marked as having a synced
	// draft. It fails if that draft's bytes are out of reach.
	CheckSyncedCall = SessionMethod[block.Ino, NamesReply]{Name: "master.check-synced"}
	// IsOpenCall reports whether a file has a writer that appends to it, edits it in place,
	// or has published a checkpoint of it.
	IsOpenCall = SessionMethod[block.Ino, bool]{Name: "master.is-open"}

	// CloseStateCall asks a node whether the latest close of its draft was the last.
	CloseStateCall = wire.Method[CloseQuery, CloseState]{Name: "node.close-state"}
	// SyncStateCall asks a node what has become of its synced draft of a file.
	SyncStateCall = wire.Method[block.Ino, SyncState]{Name: "node.sync-state"}
	// PublishSyncedCall is SyncStateCall, but the node first publishes a draft that is open.
	PublishSyncedCall = wire.Method[block.Ino, SyncState]{Name: "node.publish-synced"}
	// CatchUpCall has a node publish what a growing file has gained: see Claim.Behind.
	CatchUpCall = wire.Method[block.Ino, None]{Name: "node.catch-up"}
	// YieldCall tells a node that another is waiting for its turn at a file. It does not wait.
	YieldCall = wire.Method[block.Ino, None]{Name: "node.yield"}
	// HasDraftCall asks a node whether it has a draft of a file, open or kept.
	HasDraftCall = wire.Method[block.Ino, bool]{Name: "node.has-draft"}
)

// Claim tells the leader of an open draft. It protects the draft's copies from
// garbage collection and, if it is exclusive, is the file's write lock.
type Claim struct {
	ID        uint64
	File      block.Ino
	Version   block.VersionID // the id that the draft's version will have
	Exclusive bool            `msgpack:",omitempty"`
	Guards    bool            `msgpack:",omitempty"` // other nodes cannot lock the file while the claim lasts
	// Try has the call fail with block.ErrLocked rather than wait for another claim. It is set
	// for the draft of every ordinary file, and for no put.
	Try bool `msgpack:",omitempty"`
	// Flush, if not 0, identifies a close that may be the draft's last, although its
	// version is not pending. Until that is resolved, lookups make a CloseStateCall.
	Flush uint64 `msgpack:",omitempty"`
	// Behind says that the draft has grown by more than its node publishes unasked. Other
	// nodes' lookups then make a CatchUpCall.
	Behind bool `msgpack:",omitempty"`
	// Idle marks a claim that announces no version, and is in no writer's way. It says only that
	// the file is open on a node which gives up its turn between writes.
	Idle bool `msgpack:",omitempty"`
	// Base, if set, is the version that the draft's bytes came from. The claim
	// is refused if the file has another version by now.
	Base *block.VersionID `msgpack:",omitempty"`
}

// ClaimRequest asks for a claim.
type ClaimRequest struct {
	Claim  Claim
	Create *catalog.Op `msgpack:",omitempty"` // creates the file in the same step
	OpID   uint64      `msgpack:",omitempty"` // of Create: see ChangeRequest
	// Lapsed says that the create was deferred before the node last registered. Copies of the
	// claim's version may have been collected, so that version cannot become pending.
	Lapsed bool `msgpack:",omitempty"`
}

// Advice tells the writer of a claimed draft how to store it.
type Advice struct {
	Peers  []block.Node `msgpack:",omitempty"` // where its replicas should go
	Pinned bool         `msgpack:",omitempty"`
}

// PrepareRequest makes a version pending.
type PrepareRequest struct {
	Claim   uint64
	Op      catalog.Op
	OpID    uint64                      // see ChangeRequest
	Holders map[block.NodeID]block.Copy // the version's replicas, which no heartbeat may have reported yet
}

// ResolveRequest publishes or withdraws a claim's pending version, if it has one.
type ResolveRequest struct {
	Claim   uint64
	Op      catalog.Op
	Release bool   `msgpack:",omitempty"` // the draft is finished, so the claim ends
	Flush   uint64 `msgpack:",omitempty"` // the new Claim.Flush, if the claim goes on
	Behind  bool   `msgpack:",omitempty"` // likewise the new Claim.Behind
}

// CloseQuery asks whether the latest close of a node's draft was its last.
type CloseQuery struct {
	File block.Ino
	// Withdraw has the node take back its pending version if the draft is still
	// open, because another draft's version is waiting to become pending.
	Withdraw bool `msgpack:",omitempty"`
}

// CloseState answers a CloseQuery.
type CloseState uint8

const (
	// Resolved means that no close is in question: the draft has been published, or
	// another close is sure to follow.
	Resolved CloseState = iota
	// StillOpen means that the draft is open now, but may end without another close.
	StillOpen
)

// SyncState says what has become of a draft that a node has synced.
type SyncState uint8

// The states of a synced draft.
const (
	DraftGone        SyncState = iota // nothing is left of it to publish
	DraftOpen                         // its writer still has it open
	DraftUnpublished                  // its writer has gone, and the node has not published it yet
)
