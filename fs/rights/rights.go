// Package rights checks a caller's rights where the kernel has not. The kernel checks
// ordinary calls itself, but not commands, nor a file that turns up at a name after
// its check. The package has no state.
package rights

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/master/catalog"
)

// ErrNotOwner refuses what only a file's owner may do. It is EPERM, where block.ErrPermission is EACCES.
var ErrNotOwner = errors.New("the caller does not own the file")

// Need is a set of the rights that a mode gives.
type Need uint32

// The rights.
const (
	Read   Need = unix.R_OK
	Write  Need = unix.W_OK
	Search Need = unix.X_OK
)

// Caller is the thread that has made a request, and its credentials.
type Caller struct {
	UID, GID uint32
	Thread   proc.Thread
}

// IsRoot reports whether modes and owners do not bind the caller.
func (c Caller) IsRoot() bool { return c.UID == 0 }

// IsOperator reports whether the caller is root or the user who runs the node. Either
// could read the cluster's secret, and so reach every block.
func (c Caller) IsOperator() bool { return c.IsRoot() || int(c.UID) == os.Geteuid() }

// ActsAsOwner reports whether the caller is an entry's owner, or root.
func (c Caller) ActsAsOwner(e *catalog.Entry) bool { return c.IsRoot() || c.UID == e.UID }

// May reports whether an entry's mode gives the caller all of some rights.
func (c Caller) May(need Need, e *catalog.Entry) bool {
	mode := Need(e.Mode)
	owner, group, other := mode>>6&need == need, mode>>3&need == need, mode&need == need
	switch {
	case c.IsRoot():
		return true
	case c.UID == e.UID:
		return owner
	case group != other && c.isIn(e.GID): // /proc is read only if the answer depends on it
		return group
	}
	return other
}

func (c Caller) isIn(group uint32) bool {
	return c.GID == group || slices.Contains(c.Thread.Groups(), group)
}

// MayRemoveOnlyOwn reports whether a directory's sticky bit keeps the caller from removing others' files.
func (c Caller) MayRemoveOnlyOwn(dir *catalog.Entry) bool {
	return dir.Mode&syscall.S_ISVTX != 0 && !c.ActsAsOwner(dir)
}

// MayRemove reports whether the caller may remove a file from its directory.
func (c Caller) MayRemove(dir, file *catalog.Entry) bool {
	return c.May(Write|Search, dir) && (!c.MayRemoveOnlyOwn(dir) || c.UID == file.UID)
}
