package fs

import (
	"cmp"
	"context"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// console is what a descriptor holds for the commands that are run on it.
type console struct {
	mu        sync.Mutex
	reply     []byte // what is left to send
	unreserve func()
	puts      []*heldPut
	check     *check
	stopNode  func()
}

// invocation is one command, on a directory or else on a file.
type invocation struct {
	*FS
	*console
	ctx    context.Context
	caller fuse.Caller
	dir    *catalog.Entry
	file   *node.Handle
}

type handler func(call invocation, page []byte) ([]byte, error)

func serve[Req, Rep any](command control.Command[Req, Rep], run func(invocation, Req) (Rep, error)) handler {
	return func(call invocation, page []byte) ([]byte, error) {
		return command.Serve(page, func(req Req) (Rep, error) { return run(call, req) })
	}
}

var (
	dirCommands = map[control.Number]handler{
		control.Status.Number:      serve(control.Status, invocation.clusterStatus),
		control.Sample.Number:      serve(control.Sample, invocation.sample),
		control.Failures.Number:    serve(control.Failures, invocation.recentFailures),
		control.Locate.Number:      serve(control.Locate, invocation.locate),
		control.Outputs.Number:     serve(control.Outputs, invocation.outputs),
		control.Await.Number:       serve(control.Await, invocation.await),
		control.RemoveGroup.Number: serve(control.RemoveGroup, invocation.removeGroup),
		control.Reserve.Number:     serve(control.Reserve, invocation.reserve),
		control.Begin.Number:       serve(control.Begin, invocation.begin),
		control.Commit.Number:      serve(control.Commit, invocation.commit),
		control.Drain.Number:       serve(control.Drain, forOperator(invocation.drain)),
		control.Forget.Number:      serve(control.Forget, forOperator(invocation.forget)),
		control.Backup.Number:      serve(control.Backup, forOperator(invocation.backup)),
		control.Fsck.Number:        serve(control.Fsck, forOperator(invocation.fsck)),
	}
	fileCommands = map[control.Number]handler{
		control.Warm.Number:    serve(control.Warm, invocation.warm),
		control.CanTake.Number: serve(control.CanTake, invocation.canTake),
		control.Take.Number:    serve(control.Take, invocation.take),
	}
)

// Ioctl is how commands reach a node.
func (fs *FS) Ioctl(cancel <-chan struct{}, req *fuse.IoctlIn, request []byte, out *fuse.IoctlOut, page []byte) fuse.Status {
	call := invocation{FS: fs, ctx: interruptible(cancel), caller: req.Caller}
	commands := fileCommands
	if dir := fs.dir(req.Fh); dir != nil {
		call.console, commands = &dir.console, dirCommands
	} else {
		h := fs.handle(req.Fh)
		call.console, call.file = &h.console, h.Handle
	}
	number, ours := control.NumberOf(req.Cmd)
	if !ours || number != control.More && commands[number] == nil {
		return fuse.Status(syscall.ENOTTY)
	}
	call.console.mu.Lock()
	defer call.console.mu.Unlock()
	if number != control.More {
		on, err := fs.fileAt(call.ctx, req.NodeId)
		if call.dir = on.Entry; err == nil {
			call.reply, err = commands[number](call, request)
		}
		if err != nil {
			return fs.status(req.Uid, "command", "", err)
		}
	}
	n := copy(page, call.reply)
	clear(page[n:]) // the whole page is sent, and may have held another user's bytes
	call.reply, out.Result = call.reply[n:], int32(n)
	return fuse.OK
}

// close gives back all that the descriptor's commands hold.
func (c *console) close(fs *FS) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release()
	c.abandonPuts(fs)
	if c.check != nil {
		c.check.stop()
	}
	if c.stopNode != nil {
		c.stopNode()
	}
}

func (c *console) release() {
	if c.unreserve != nil {
		c.unreserve()
		c.unreserve = nil
	}
}

// needs checks the caller's rights on the directory, which opening it has not.
func (call invocation) needs(rights uint32) error {
	if !permits(call.caller, call.dir, rights|unix.X_OK) {
		return block.ErrPermission
	}
	return nil
}

// key returns the key of a name in the directory.
func (call invocation) key(name string) (catalog.Key, error) {
	return catalog.Key{Dir: call.dir.Ino, Name: name}, cmp.Or(call.needs(0), catalog.CheckName(name))
}
