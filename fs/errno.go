package fs

import (
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/node"
)

// maxCause bounds a cause, which may quote what a user gave.
const maxCause = 512

// errnos gives each kind of error its errno. The rest are EIO.
var errnos = map[block.Kind]syscall.Errno{
	block.ErrNotFound:     syscall.ENOENT,
	block.ErrExists:       syscall.EEXIST,
	block.ErrNotDir:       syscall.ENOTDIR,
	block.ErrIsDir:        syscall.EISDIR,
	block.ErrNotEmpty:     syscall.ENOTEMPTY,
	block.ErrInvalid:      syscall.EINVAL,
	block.ErrNoSpace:      syscall.ENOSPC,
	block.ErrTooLarge:     syscall.EFBIG,
	block.ErrNameTooLong:  syscall.ENAMETOOLONG,
	block.ErrNoAttribute:  syscall.ENODATA,
	block.ErrBusy:         syscall.EBUSY,
	block.ErrInterrupted:  syscall.EINTR,
	block.ErrUnsupported:  syscall.EOPNOTSUPP,
	block.ErrLocked:       syscall.EAGAIN,
	block.ErrTooManyLocks: syscall.ENOLCK,
	block.ErrTooManyFiles: syscall.ENFILE,
	block.ErrPermission:   syscall.EACCES,
}

// status turns an error into an errno. Where that hides the cause, it explains it.
func (fs *FS) status(uid uint32, op, name string, err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errors.Is(err, errLookAgain) {
		return fuse.Status(syscall.ESTALE)
	}
	if errors.Is(err, errNotOwner) {
		return fuse.EPERM
	}
	if errors.Is(err, errUnseenPutter) {
		return fs.explain(uid, op, name, syscall.EPERM, err)
	}
	if errors.Is(err, node.ErrEvicted) {
		return fuse.ENOENT
	}
	errno, known := errnos[block.KindOf(err)]
	if !known {
		errno = syscall.EIO
	}
	switch errno {
	case syscall.EIO, syscall.ENOSPC, syscall.EINVAL, syscall.EFBIG, syscall.EBUSY, syscall.ENFILE, syscall.ENOLCK:
		return fs.explain(uid, op, name, errno, err)
	}
	return fuse.Status(errno)
}

// explain fails a user's call, and leaves the cause in the log and for status.
func (fs *FS) explain(uid uint32, op, name string, errno syscall.Errno, err error) fuse.Status {
	cause := block.Clip(err.Error(), maxCause)
	fs.log.Warn(op+" failed", "name", name, "uid", uid, "error", cause)
	fs.failures.add(control.Failure{UID: uid, Call: op, Name: name, Errno: unix.ErrnoName(errno), Cause: cause})
	fs.node.CountError()
	return fuse.Status(errno)
}
