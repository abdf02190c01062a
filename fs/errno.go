package fs

import (
	"context"
	"errors"
	"log/slog"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/closes"
	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/fs/xattr"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/node/read"
)

// maxCause bounds the text of a cause, which may quote what a user gave.
const maxCause = 512

// translation is how an error is given to a program.
type translation struct {
	errno syscall.Errno
	// vague means that the errno does not say what is wrong, so the cause is recorded.
	vague bool
}

// byError translates particular errors. It comes before byKind.
var byError = []struct {
	err error
	translation
}{
	{errLookAgain, translation{errno: syscall.ESTALE}},
	{rights.ErrNotOwner, translation{errno: syscall.EPERM}},
	{read.ErrEvicted, translation{errno: syscall.ENOENT}},
	{ioctl.ErrNoCommand, translation{errno: syscall.ENOTTY}},
	{closes.ErrInvisibleWriter, translation{errno: syscall.EPERM, vague: true}},
	{xattr.ErrReadOnly, translation{errno: syscall.EPERM, vague: true}},
	{xattr.ErrUnknown, translation{errno: syscall.EOPNOTSUPP, vague: true}},
}

// byKind translates each kind of error. The rest are EIO.
var byKind = map[block.Kind]translation{
	block.ErrNotFound:     {errno: syscall.ENOENT},
	block.ErrExists:       {errno: syscall.EEXIST},
	block.ErrNotDir:       {errno: syscall.ENOTDIR},
	block.ErrIsDir:        {errno: syscall.EISDIR},
	block.ErrNotEmpty:     {errno: syscall.ENOTEMPTY},
	block.ErrNameTooLong:  {errno: syscall.ENAMETOOLONG},
	block.ErrNoAttribute:  {errno: syscall.ENODATA},
	block.ErrInterrupted:  {errno: syscall.EINTR},
	block.ErrUnsupported:  {errno: syscall.EOPNOTSUPP},
	block.ErrLocked:       {errno: syscall.EAGAIN},
	block.ErrPermission:   {errno: syscall.EACCES},
	block.ErrTooManyLinks: {errno: syscall.EMLINK},
	block.ErrInvalid:      {errno: syscall.EINVAL, vague: true},
	block.ErrNoSpace:      {errno: syscall.ENOSPC, vague: true},
	block.ErrTooLarge:     {errno: syscall.EFBIG, vague: true},
	block.ErrBusy:         {errno: syscall.EBUSY, vague: true},
	block.ErrTooManyLocks: {errno: syscall.ENOLCK, vague: true},
	block.ErrTooManyFiles: {errno: syscall.ENFILE, vague: true},
}

func translate(err error) translation {
	for _, known := range byError {
		if errors.Is(err, known.err) {
			return known.translation
		}
	}
	if known, ok := byKind[block.KindOf(err)]; ok {
		return known
	}
	return translation{errno: syscall.EIO, vague: true}
}

// reporter turns errors into errnos. Where that hides the cause, it leaves the cause
// in the log and for `blockfs status`.
type reporter struct {
	log    *slog.Logger
	count  func()
	inodes *inodes.Table
	recent failureLog
}

// status reports the result of a user's call. The call and the file's name are for the record.
func (r *reporter) status(uid uint32, call, name string, err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	result := translate(err)
	if result.vague {
		cause := block.Clip(err.Error(), maxCause)
		r.log.Warn(call+" failed", "name", name, "uid", uid, "error", cause)
		r.recent.add(control.Failure{UID: uid, Call: call, Name: name, Errno: unix.ErrnoName(result.errno), Cause: cause})
		r.count()
	}
	return fuse.Status(result.errno)
}

// handleStatus is status for a call on an open file.
func (r *reporter) handleStatus(h *fileHandle, call string, err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	return r.status(h.uid, call, r.inodes.View(h.inode).LastAttr.Name, err)
}

// run does a request's work, which may be restarted, and returns its status.
func (r *reporter) run(cancel <-chan struct{}, req *fuse.InHeader, call, name string, work func(context.Context) error) fuse.Status {
	return r.status(req.Uid, call, name, restartable(cancel, req, work))
}
