package proto

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

// Calls about the copies of versions.
var (
	// PlaceCall chooses nodes for a version's replicas.
	PlaceCall = SessionMethod[PlaceRequest, PlaceReply]{Name: "master.place", Pipelined: true}
	// LocateCall lists each version's copies. It leaves out a version that is gone,
	// and gives an empty list for one whose holders are away.
	LocateCall = SessionMethod[[]block.VersionID, map[block.VersionID][]Location]{Name: "master.locate"}
	// VersionsCall describes, in order, as many of the versions as fit in a reply.
	VersionsCall = SessionMethod[[]block.VersionID, []PublishedVersion]{Name: "master.versions"}
	// JoinSwarmCall says that the caller will fetch all of a version, and can pass it
	// on meanwhile. It returns the node to fetch from, or nil for any holder.
	JoinSwarmCall = SessionMethod[block.VersionID, *block.Node]{Name: "master.join-swarm"}
	// LeaveSwarmCall undoes JoinSwarmCall.
	LeaveSwarmCall = SessionMethod[block.VersionID, None]{Name: "master.leave-swarm"}
	// AwaitPinsCall returns once all holders have pinned and unpinned as the catalog says.
	AwaitPinsCall = SessionMethod[None, None]{Name: "master.await-pins"}
	// RemoveEvictedCall returns once the memory-only blocks whose last copy the
	// caller has evicted are gone from the catalog.
	RemoveEvictedCall = SessionMethod[None, None]{Name: "master.remove-evicted"}
	// ReclaimCall has the leader sync the versions whose fallbacks take room on the
	// caller, so that those fallbacks can be dropped.
	ReclaimCall = SessionMethod[None, None]{Name: "master.reclaim"}
)

// Calls that the leader makes on the holders of replicas.
var (
	// AddReplicasCall has a node fetch or check some replicas, and sync them. The
	// reply has one result for each.
	AddReplicasCall = wire.Method[AddReplicasRequest, []ReplicaResult]{Name: "node.add-replicas"}
	// DropReplicasCall has a node drop extra replicas. The node obeys only in the
	// epoch in which the leader counted them, so two leaders cannot each drop one.
	DropReplicasCall = SessionMethod[[]block.VersionID, None]{Name: "node.drop-replicas"}
	// SyncReplicaCall has a node sync a replica. It needs only the version's id and size.
	SyncReplicaCall = wire.Method[block.Version, None]{Name: "node.sync"}
	// VerifyReplicaCall has a node check a replica against its checksums.
	VerifyReplicaCall = wire.Method[block.Version, None]{Name: "node.verify"}
)

// PlaceRequest asks for nodes to hold the rest of a version's replicas.
type PlaceRequest struct {
	Level  block.Level
	Have   []block.NodeID  // nodes that hold a replica already
	Failed []block.NodeID  // nodes that would not take one
	Base   block.VersionID // its holders are preferred, since they may need only what changed
}

// PlaceReply has too few nodes only if the cluster has no more.
type PlaceReply struct {
	Nodes       []block.Node
	FailedAlive []block.NodeID // the failed nodes that are not known to be dead
}

// Location is a copy on a live node.
type Location struct {
	Node  block.Node
	Tiers block.Tiers
	Role  block.Role
}

// PublishedVersion is a file's current version and its path. It is zero for a
// version that is not published.
type PublishedVersion struct {
	Version block.Version
	Path    string
}

// AddReplicasRequest is a batch of repairs for one node.
type AddReplicasRequest struct {
	Node     block.NodeID // the intended node: another may have its address by now
	Replicas []ReplicaRequest
}

// ReplicaRequest asks a node to hold a good, synced replica of a version.
type ReplicaRequest struct {
	Version block.Version
	RDD     block.RDD `msgpack:",omitempty"`
	Pinned  bool      `msgpack:",omitempty"`
	Holders []block.NodeID
}

// ReplicaResult answers a ReplicaRequest.
type ReplicaResult struct {
	Err *block.Error `msgpack:",omitempty"`
}
