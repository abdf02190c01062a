package master

// heartbeatReply renews a node's session, and with it the node's locks and lease.
type heartbeatReply struct {
	Renewal renewal
	// Unleased keeps the node from caching, although its session goes on.
	Unleased bool `msgpack:",omitempty"`
	// LostLocks are those in the node's registration that were not restored.
	LostLocks []lockHolder `msgpack:",omitempty"`
}
