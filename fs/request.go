package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/vfs"
)

// signalPoll is how often a caller that has been told to stop is checked for other
// signals. The kernel interrupts a request only once.
const signalPoll = 50 * time.Millisecond

func threadOf(req *fuse.InHeader) proc.Thread { return proc.Thread(req.Pid) }

func callerOf(req *fuse.InHeader) rights.Caller {
	return rights.Caller{UID: req.Uid, GID: req.Gid, Thread: threadOf(req)}
}

// ownerOf returns the owner of what a caller makes.
func ownerOf(caller rights.Caller) vfs.Owner { return vfs.Owner{UID: caller.UID, GID: caller.GID} }

// interruptible returns a context that ends when the kernel interrupts a request.
func interruptible(cancel <-chan struct{}) context.Context { return &fuse.Context{Cancel: cancel} }

// restartable does work that may wait. FUSE cannot have the kernel restart a system call,
// and programs that handle no signal do not expect EINTR. So if the caller was interrupted
// only to be stopped, as by Ctrl-Z, the work is done again, and the caller stops afterwards.
func restartable(cancel <-chan struct{}, req *fuse.InHeader, work func(context.Context) error) error {
	thread := threadOf(req)
	err := work(interruptible(cancel))
	if !errors.Is(err, block.ErrInterrupted) || !thread.IsOnlyStopping() {
		return err
	}
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	go func() {
		defer interrupt()
		for ctx.Err() == nil && thread.IsOnlyStopping() {
			time.Sleep(signalPoll)
		}
	}()
	return work(ctx)
}
