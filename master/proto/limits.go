package proto

import "time"

// Timings that both ends rely on.
const (
	// HeartbeatInterval is the longest pause between a node's heartbeats.
	HeartbeatInterval = 250 * time.Millisecond
	// LeaseDuration is how long a node may trust its cache after it sent a heartbeat
	// that was answered.
	LeaseDuration = time.Second
	// ClockDrift is how much longer than LeaseDuration the leader waits for a lease to
	// end, in case its clock runs faster than the node's.
	ClockDrift = LeaseDuration / 50
	// DeadAfter is how long a node may be silent before its session ends, even if
	// gossip has not found it dead.
	DeadAfter = 4 * time.Second
	// BusyFor is how long after another node's change a busy directory is leased without
	// its times, and how long a node then goes without them: see NameInfo.Busy.
	BusyFor = 20 * time.Millisecond
	// PollWait is the longest that the leader lets a call wait. It then answers
	// block.ErrBusy, so that the caller can notice an interrupt before it asks again.
	PollWait = 250 * time.Millisecond
	// CallTimeout is the timeout of most calls. It leaves the leader time to wait
	// for a lease to end.
	CallTimeout = 4 * LeaseDuration
	// ScanTimeout is the timeout of a call that looks at every block.
	ScanTimeout = time.Minute
)

// Limits that keep each message well within wire.MaxFrame.
const (
	MaxCopiesPerCall   = 1 << 16 // in a heartbeat, and in the orders that answer it
	MaxVersionsPerCall = 256     // in LocateCall and VersionsCall
	MaxDirsPerCall     = 32      // in ListEachCall
	MaxPageWeight      = 1 << 20 // of one page of a reply, in the units of catalog.Entry.Weight
	MaxListedPaths     = 1000    // in each list of an Audit or a FsckReport
)
