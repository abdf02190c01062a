package fs

import (
	"context"
	"errors"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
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

var errNotOwner = errors.New("the caller does not own the file")

// checkOwner repeats the kernel's check of a chmod, chown or utimes, if the owner
// that it went by may not be the file's. The kernel does not ask again first.
func (fs *FS) checkOwner(ctx context.Context, in *inode, req *fuse.SetAttrIn) error {
	const setsTime = fuse.FATTR_ATIME | fuse.FATTR_MTIME
	const toNow = fuse.FATTR_ATIME_NOW | fuse.FATTR_MTIME_NOW
	if node.IsSlice(in.ino) {
		return errNotOwner
	}
	if req.Caller.Uid == 0 || req.Valid&(fuse.FATTR_MODE|fuse.FATTR_UID|fuse.FATTR_GID) == 0 && (req.Valid&setsTime == 0 || req.Valid&toNow != 0) {
		return nil
	}
	file, err := fs.node.Lookup(ctx, catalog.Self(in.ino))
	if errors.Is(err, block.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if req.Caller.Uid != file.UID && (in.ownerMoved || in.owner != file.UID) {
		return errNotOwner
	}
	return nil
}
