package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
)

// signalPoll is how often a caller that has been told to stop is checked for other
// signals. The kernel interrupts a request only once.
const signalPoll = 50 * time.Millisecond

// interruptible is a context that ends when the kernel interrupts a request.
func interruptible(cancel <-chan struct{}) context.Context { return &fuse.Context{Cancel: cancel} }

// restartable makes a call that may wait. FUSE cannot have the kernel restart a
// call, and programs that handle no signal do not expect EINTR. So if the call was
// interrupted only to be stopped, as by Ctrl-Z, it is made again, and the caller
// stops when that is over.
func restartable(cancel <-chan struct{}, thread uint32, call func(context.Context) error) error {
	err := call(interruptible(cancel))
	if !errors.Is(err, block.ErrInterrupted) || !process(thread).isOnlyStopping() {
		return err
	}
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	go func() {
		defer interrupt()
		for ctx.Err() == nil && process(thread).isOnlyStopping() {
			time.Sleep(signalPoll)
		}
	}()
	return call(ctx)
}

// answer makes a request's call, and returns its status. The name is for the log.
func (fs *FS) answer(cancel <-chan struct{}, req *fuse.InHeader, op, name string, call func(context.Context) error) fuse.Status {
	return fs.status(req.Uid, op, name, restartable(cancel, req.Pid, call))
}
