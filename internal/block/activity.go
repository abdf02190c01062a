package block

// Count is some blocks, and their size.
type Count struct {
	Blocks int64 `json:"blocks" msgpack:",omitempty"`
	Bytes  int64 `json:"bytes" msgpack:",omitempty"`
}

// Add counts one more block.
func (c *Count) Add(bytes int64) {
	c.Blocks++
	c.Bytes += bytes
}

// Hits counts the blocks that were opened for reading, by where they were found.
// The kernel serves most reads unseen, so each open counts for the whole block.
type Hits struct {
	Memory Count `json:"memory"`
	Disk   Count `json:"disk"`
	Remote Count `json:"remote"`
}

// Evictions counts the copies that have made way for others.
type Evictions struct {
	Spilled Count `json:"spilled"` // replicas that left memory, and stay on disk
	Dropped Count `json:"dropped"` // memory-only replicas
	Cached  Count `json:"cached"`  // copies that remote reads had left
}

// Activity is what a node has done since it started.
type Activity struct {
	Uptime    float64   `json:"uptime"`  // in seconds, when it was counted
	Written   Count     `json:"written"` // versions published; a change to an existing version counts only the bytes that it adds
	Hits      Hits      `json:"hits"`
	Evictions Evictions `json:"evictions"`
	Sent      int64     `json:"sent"` // block bytes, to and from peers
	Received  int64     `json:"received"`
	Errors    int64     `json:"errors"` // failed calls on the mount whose errno does not tell the cause; status lists them
}
