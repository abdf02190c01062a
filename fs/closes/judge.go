// Package closes judges the closes of a file that is open for writing.
//
// The kernel reports every close of a descriptor (FLUSH), but says that the last one has
// gone (RELEASE) only after that close has returned. So a close that may be the last stores
// its draft, and the node finds out later whether it was. This package supplies the evidence:
//
//   - A look in /proc that finds a remaining descriptor saves the work of storing the
//     draft (verdict.go). No ordinary file's bytes depend on that look.
//   - The exit status of a put's process tells a close from a kill, since the kernel
//     closes a killed process's files too (exit.go).
//   - A barrier tells whether a RELEASE is on its way (barrier.go).
//
// The barrier, the cache of pidfds and each put's own pidfd have one lock each. None is
// held with another.
package closes

import (
	"errors"
	"sync/atomic"

	"github.com/blockfs/blockfs/fs/proc"
)

// ErrInvisibleWriter refuses a put by a thread whose death would look like a close.
var ErrInvisibleWriter = errors.New("this node cannot see the process in /proc, and so could not tell if it were killed halfway through a put: " +
	"run the node in the host's PID namespace, or use blockfs compute, or write another name and rename that")

// Judge holds what the open files of one mount share.
type Judge struct {
	barrier   *Barrier
	device    atomic.Uint64
	processes proc.Processes
	pidfds    pidfdCache
}

// NewJudge returns a judge for the mount that has a barrier.
func NewJudge(barrier *Barrier) *Judge { return &Judge{barrier: barrier} }

// SetDevice gives the mount's st_dev, by which its files are known in /proc.
func (j *Judge) SetDevice(device uint64) { j.device.Store(device) }

// CheckPut fails with ErrInvisibleWriter if a thread must not begin a put.
func (j *Judge) CheckPut(thread proc.Thread) error {
	if thread == proc.Unknown || !proc.Mounted() || !j.pidfds.covers(thread) && !thread.Visible() {
		return ErrInvisibleWriter
	}
	return nil
}
