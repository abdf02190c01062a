package fs

import (
	"crypto/rand"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

const (
	ticketPrefix = ".blockfs-put-"
	maxHeldPuts  = 2 // a map output's
)

// heldPut is a put that a command has begun. The command writes it through a
// ticket, a random name that is never listed, so that the kernel moves the bytes.
type heldPut struct {
	*node.Handle
	entry  *catalog.Entry
	ticket string
	opened *handle // guarded by FS.mu
}

func (call invocation) begin(req control.Beginning) ([]string, error) {
	call.abandonPuts(call.FS)
	if req.Check {
		return nil, call.needs(unix.W_OK)
	}
	if len(req.Names) > maxHeldPuts {
		return nil, block.ErrInvalid.Errorf("at most %d blocks can be put in one step", maxHeldPuts)
	}
	var tickets []string
	for _, name := range req.Names {
		put, err := call.beginOne(name, req)
		if put == nil {
			call.abandonPuts(call.FS)
			return nil, err
		}
		call.puts, tickets = append(call.puts, put), append(tickets, put.ticket)
		call.FS.mu.Lock()
		call.tickets[put.ticket] = put
		call.FS.mu.Unlock()
	}
	return tickets, nil
}

func (call invocation) beginOne(name string, req control.Beginning) (*heldPut, error) {
	key, err := call.key(name)
	if err != nil {
		return nil, err
	}
	mode, owner := syscall.S_IFREG|req.Permissions&0o777, ownerOf(call.caller)
	opened, err := call.node.Begin(call.ctx, node.HeldPut{
		At: key, Mode: mode, Owner: owner, IfMissing: req.IfMissing,
		MayWrite: func(e *catalog.Entry) bool { return permits(call.caller, e, unix.W_OK) },
	})
	if opened == nil {
		return nil, err
	}
	call.ForgetName(key)
	// The ticket is the caller's to write, whatever mode the block is to have.
	entry := &catalog.Entry{Ino: opened.Ino(), Name: name, Mode: syscall.S_IFREG | 0o200, UID: owner.UID, GID: owner.GID}
	return &heldPut{Handle: opened, entry: entry, ticket: ticketPrefix + rand.Text()}, nil
}

func (call invocation) commit(control.None) (control.None, error) {
	var handles []*node.Handle
	for _, put := range call.puts {
		if opened := call.voidTicket(put); opened != nil {
			select {
			case <-opened.released:
			case <-call.ctx.Done():
				return done, block.ErrInterrupted
			}
		}
		handles = append(handles, put.Handle)
	}
	call.puts = nil
	return done, node.Commit(handles...)
}

func (c *console) abandonPuts(fs *FS) {
	for _, put := range c.puts {
		fs.voidTicket(put)
		put.Close()
	}
	c.puts = nil
}

// voidTicket returns the handle that was opened by a put's ticket, or nil.
func (fs *FS) voidTicket(put *heldPut) *handle {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.tickets, put.ticket)
	return put.opened
}

// enterTicket answers the lookup of a ticket, if the name is one.
func (fs *FS) enterTicket(at dentry, out *fuse.EntryOut) bool {
	if !strings.HasPrefix(at.name, ticketPrefix) {
		return false
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	put := fs.tickets[at.name]
	if put != nil {
		file := node.File{Entry: put.entry}
		fs.enterInode(fs.newBlankInode(at, file), at, file, 0, out)
	}
	return put != nil
}

// openTicket returns nil unless the inode is that of a ticket not yet used.
func (fs *FS) openTicket(in *inode, o opening) (*handle, error) {
	fs.mu.Lock()
	put := fs.tickets[in.at.name]
	delete(fs.tickets, in.at.name)
	fs.mu.Unlock()
	if put == nil {
		return nil, nil
	}
	writer := put.Writer()
	if writer == nil {
		return nil, block.ErrNotFound
	}
	h, err := fs.attachBlank(in, node.File{Entry: put.entry}, writer, o)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	put.opened = h
	return h, err
}
