package fs

import (
	"context"
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
)

var done control.None

func (call invocation) await(req control.Awaiting) (bool, error) {
	key, err := call.key(req.Name)
	if err != nil {
		return false, err
	}
	ctx := call.ctx
	if req.Deadline != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, time.Unix(0, req.Deadline))
		defer cancel()
	}
	if err = call.node.Await(ctx, key); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return false, nil
	}
	return err == nil, err
}

func (call invocation) removeGroup(req control.Removing) (control.None, error) {
	if err := call.needs(unix.W_OK); err != nil {
		return done, err
	}
	if req.KeepOrigin {
		return done, call.node.Uncache(call.ctx, call.dir.Ino, req.Group)
	}
	remove := catalog.RemoveGroup{Dir: call.dir.Ino, Group: req.Group}
	if call.mayRemoveOnlyOwn(call.dir) {
		remove.Owner = &call.caller.Uid
	}
	return done, call.node.RemoveGroup(call.ctx, remove)
}

func (call invocation) mayRemoveOnlyOwn(dir *catalog.Entry) bool {
	return dir.Mode&syscall.S_ISVTX != 0 && call.caller.Uid != 0 && call.caller.Uid != dir.UID
}

func (call invocation) mayRemove(dir, file *catalog.Entry) bool {
	return permits(call.caller, dir, unix.W_OK|unix.X_OK) && (!call.mayRemoveOnlyOwn(dir) || call.caller.Uid == file.UID)
}

// reserve needs the right to write, since it can evict as a put would.
func (call invocation) reserve(size int64) (_ control.None, err error) {
	call.release()
	if err = call.needs(unix.W_OK); err == nil && size != 0 {
		call.unreserve, err = call.node.Reserve(size)
	}
	return done, err
}

func (call invocation) warm(everywhere bool) (control.None, error) {
	return done, call.file.Warm(call.ctx, everywhere)
}

func (call invocation) canTake(control.None) (bool, error) {
	remove, err := call.file.Removal(call.ctx, call.mayRemove)
	return remove != nil, err
}

func (call invocation) take(control.None) (control.None, error) {
	return done, call.file.RemoveIfCurrent(call.ctx, call.mayRemove)
}
