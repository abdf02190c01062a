package fs

import (
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/master/catalog"
)

// permits checks a file's mode where the kernel has not: for a file that turned
// up after its check. The need is a mask of R_OK, W_OK and X_OK.
func permits(caller fuse.Caller, e *catalog.Entry, need uint32) bool {
	owner, group, other := e.Mode>>6&need == need, e.Mode>>3&need == need, e.Mode&need == need
	switch {
	case caller.Uid == 0:
		return true
	case caller.Uid == e.UID:
		return owner
	case group != other && (caller.Gid == e.GID || slices.Contains(process(caller.Pid).status("Groups"), e.GID)):
		return group
	}
	return other
}

func (o opening) permitted(e *catalog.Entry) bool {
	var need uint32
	if o.access.Read {
		need |= unix.R_OK
	}
	if o.access.Write {
		need |= unix.W_OK
	}
	return permits(o.caller, e, need)
}
