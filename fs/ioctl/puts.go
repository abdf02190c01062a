package ioctl

import (
	"context"
	"errors"
	"syscall"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// maxPuts is how many puts a session can have: a map output's data and index.
const maxPuts = 2

// begin starts puts that only commit can publish, and returns their tickets. It returns
// none if one of them is not needed.
func (c call) begin(ctx context.Context, req control.Beginning) (tickets []string, _ error) {
	c.session.abandonPuts(c.server.Tickets)
	if req.Check {
		return nil, c.require(rights.Write)
	}
	if len(req.Names) > maxPuts {
		return nil, block.ErrInvalid.Errorf("at most %d blocks can be put in one step", maxPuts)
	}
	for _, name := range req.Names {
		put, err := c.beginOne(ctx, name, req)
		if err != nil {
			c.session.abandonPuts(c.server.Tickets)
			if errors.Is(err, write.ErrExistsAlready) {
				return nil, nil
			}
			return nil, err
		}
		c.session.puts, tickets = append(c.session.puts, put), append(tickets, put.ticket)
	}
	return tickets, nil
}

func (c call) beginOne(ctx context.Context, name string, req control.Beginning) (*Put, error) {
	key, err := c.key(name)
	if err != nil {
		return nil, err
	}
	owner := vfs.Owner{UID: c.caller.UID, GID: c.caller.GID}
	held, err := c.server.Puts.Begin(ctx, write.PutRequest{
		At: key, Mode: syscall.S_IFREG | req.Permissions&0o777, Owner: owner, IfMissing: req.IfMissing,
		MayWrite: func(e *catalog.Entry) bool { return c.caller.May(rights.Write, e) },
	})
	if err != nil {
		return nil, err
	}
	c.server.Names.ForgetName(key) // the name must lead to a new inode once the put is published
	// The caller must be able to write the ticket, whatever mode the block is to have.
	entry := &catalog.Entry{
		Dirent: catalog.Dirent{Ino: held.Ino(), Name: name},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG | 0o200, UID: owner.UID, GID: owner.GID},
	}
	return c.server.Tickets.issue(held, entry), nil
}

// commit waits for the kernel to release the files that were opened by the tickets, and publishes the puts.
func (c call) commit(ctx context.Context, _ control.None) (none control.None, _ error) {
	var held []*write.HeldPut
	for _, put := range c.session.puts {
		c.server.Tickets.revoke(put)
		if released := put.released.Load(); released != nil {
			select {
			case <-*released:
			case <-ctx.Done():
				return none, block.ErrInterrupted
			}
		}
		held = append(held, put.held)
	}
	c.session.puts = nil
	return none, write.Commit(held...)
}

// abandonPuts needs s.mu.
func (s *Session) abandonPuts(tickets *Tickets) {
	for _, put := range s.puts {
		tickets.revoke(put)
		put.held.Abandon()
	}
	s.puts = nil
}
