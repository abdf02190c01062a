package block

// ClusterID identifies a cluster. Its founder draws it at random.
type ClusterID string

// NodeID identifies a node for as long as its state directory exists.
type NodeID string

// Space is an amount of each tier, in bytes.
type Space struct {
	Memory int64 `json:"memory"`
	Disk   int64 `json:"disk"`
}

// Usage is how much of each tier is taken, and how much is left.
type Usage struct {
	Used     Space `json:"used"`
	Cached   Space `json:"cached"` // the part of Used that is cached copies
	Free     Space `json:"free"`
	Reserved int64 `json:"reserved"` // memory that `blockfs reserve` has taken from the tier
}

// Node describes one run of a node to the rest of the cluster.
type Node struct {
	ID       NodeID `json:"id"`
	Run      uint64 `json:"-"` // random at each start, so that a quick restart shows
	Name     string `json:"name"`
	Addr     string `json:"address"`
	Host     string `json:"host"`
	Rack     string `json:"rack"`
	Master   bool   `json:"master"`
	Capacity Space  `json:"capacity"`
	// Generation is that of a master's catalog when it started: see catalog.Position.
	Generation int64 `json:"-" msgpack:",omitempty"`
}

// CopyError returns the error for a node whose state directory is a copy of n's.
func (n Node) CopyError() error {
	return ErrExists.Errorf("this state directory is a copy of that of node %q, which is running on host %s at %s: "+
		"stop that node first or, to add a new node, give this one an empty --state-dir and empty disks, and --join", n.Name, n.Host, n.Addr)
}

// Distance ranks another node: 0 on the same host, 1 in the same rack, else 2.
func (n Node) Distance(other Node) int {
	switch {
	case n.Host == other.Host:
		return 0
	case n.Rack == other.Rack:
		return 1
	default:
		return 2
	}
}
