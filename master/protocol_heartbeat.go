package master

// heartbeatRequest is a heartbeat, and how the node is doing.
type heartbeatRequest struct {
	Beat heartbeat
	Hung bool `msgpack:",omitempty"` // a disk has stopped answering, so the load is out of date
}

// heartbeatReply renews a node's session, and with it the node's locks and lease.
type heartbeatReply struct {
	Renewal renewal
	// Unleased keeps the node from caching, although its session goes on.
	Unleased bool `msgpack:",omitempty"`
	// LostLocks are those in the node's registration that were not restored.
	LostLocks []lockHolder `msgpack:",omitempty"`
}
