// Package ioctl is the node's end of package control: it runs the commands that come as
// ioctls on an open file or directory.
//
// Invariants:
//   - A command acts with its caller's rights. To have opened the directory proves only
//     the right to list it, so each command checks what else it needs.
//   - Whatever a command holds (memory, puts, a check) belongs to its descriptor's Session,
//     and is given back when that descriptor is closed, however the command ends.
//
// Lock order: Session.mu, the node's own locks, then Tickets.mu.
package ioctl

import (
	"context"
	"errors"
	"sync"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
)

// ErrNoCommand is the error for an ioctl that is not a command, or not one for that kind of file.
var ErrNoCommand = errors.New("no such command")

// Server runs the commands of one mount.
type Server struct {
	Node
	Names    Names
	Failures Failures
	Tickets  *Tickets
}

// Session is what one descriptor holds for the commands that are run on it. The zero value holds nothing.
type Session struct {
	mu        sync.Mutex // held throughout a command
	unsent    []byte     // the rest of the last reply
	unreserve func()
	puts      []*Put
	check     *check
	stopNode  func() // set once this node has been drained
}

// Request is one ioctl.
type Request struct {
	Ioctl  uint32
	Caller rights.Caller
	// File is the open file that the ioctl was made on, or nil for a directory.
	File File
	// Name is the one by which that file was opened, or that this kernel has moved it to.
	Name catalog.Key
	// Entry looks up that file or directory.
	Entry   func(context.Context) (*catalog.Entry, error)
	In, Out []byte // pages of control.PageSize
}

// call is one command under way.
type call struct {
	server  *Server
	session *Session
	caller  rights.Caller
	dir     *catalog.Entry // for a command on a directory
	file    File           // for a command on a file
	name    catalog.Key    // of that file
}

// handler decodes a request, runs its command and returns the encoded reply.
type handler func(c call, ctx context.Context, page []byte) ([]byte, error)

func handle[Req, Rep any](command control.Command[Req, Rep], run func(call, context.Context, Req) (Rep, error)) handler {
	return func(c call, ctx context.Context, page []byte) ([]byte, error) {
		return command.Serve(page, func(req Req) (Rep, error) { return run(c, ctx, req) })
	}
}

var (
	dirCommands = map[control.Number]handler{
		control.Status.Number:      handle(control.Status, call.status),
		control.Sample.Number:      handle(control.Sample, call.sample),
		control.Failures.Number:    handle(control.Failures, call.failures),
		control.Locate.Number:      handle(control.Locate, call.locate),
		control.Outputs.Number:     handle(control.Outputs, call.outputs),
		control.Await.Number:       handle(control.Await, call.await),
		control.RemoveGroup.Number: handle(control.RemoveGroup, call.removeGroup),
		control.Reserve.Number:     handle(control.Reserve, call.reserve),
		control.Begin.Number:       handle(control.Begin, call.begin),
		control.Commit.Number:      handle(control.Commit, call.commit),
		control.Drain.Number:       handle(control.Drain, forOperator(call.drain)),
		control.Forget.Number:      handle(control.Forget, forOperator(call.forget)),
		control.Backup.Number:      handle(control.Backup, forOperator(call.backup)),
		control.Fsck.Number:        handle(control.Fsck, forOperator(call.fsck)),
	}
	fileCommands = map[control.Number]handler{
		control.Warm.Number:    handle(control.Warm, call.warm),
		control.CanTake.Number: handle(control.CanTake, call.canTake),
		control.Take.Number:    handle(control.Take, call.take),
	}
)

// Serve runs a command, or goes on with the last one's reply, and returns how much of req.Out
// it has filled. A command's own error is part of its reply.
func (s *Server) Serve(ctx context.Context, session *Session, req Request) (int, error) {
	commands := dirCommands
	if req.File != nil {
		commands = fileCommands
	}
	number, ours := control.NumberOf(req.Ioctl)
	if !ours || number != control.More && commands[number] == nil {
		return 0, ErrNoCommand
	}
	session.mu.Lock()
	defer session.mu.Unlock()
	if number != control.More {
		entry, err := req.Entry(ctx)
		if err != nil {
			return 0, err
		}
		c := call{server: s, session: session, caller: req.Caller, dir: entry, file: req.File, name: req.Name}
		if session.unsent, err = commands[number](c, ctx, req.In); err != nil {
			return 0, err
		}
	}
	n := copy(req.Out, session.unsent)
	clear(req.Out[n:]) // the whole page is sent, and may have held another user's bytes
	session.unsent = session.unsent[n:]
	return n, nil
}

// End gives back all that a session holds, when its descriptor has been closed.
func (s *Server) End(session *Session) {
	session.mu.Lock()
	defer session.mu.Unlock()
	session.releaseReservation()
	session.abandonPuts(s.Tickets)
	if session.check != nil {
		session.check.stop()
	}
	if session.stopNode != nil {
		session.stopNode()
	}
}
