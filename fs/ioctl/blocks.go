package ioctl

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
)

// require checks that the caller may search the directory, and has some other rights on it.
func (c call) require(need rights.Need) error {
	if !c.caller.May(need|rights.Search, c.dir) {
		return block.ErrPermission
	}
	return nil
}

// key returns the key of a name in the directory, if the caller may search that.
func (c call) key(name string) (catalog.Key, error) {
	if err := c.require(rights.Search); err != nil {
		return catalog.Key{}, err
	}
	return catalog.Key{Dir: c.dir.Ino, Name: name}, catalog.CheckName(name)
}

func (c call) await(ctx context.Context, req control.Awaiting) (published bool, err error) {
	key, err := c.key(req.Name)
	if err != nil {
		return false, err
	}
	if req.Deadline != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, time.Unix(0, req.Deadline))
		defer cancel()
	}
	if err = c.server.Waiter.Await(ctx, key); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return false, nil
	}
	return err == nil, err
}

func (c call) removeGroup(ctx context.Context, req control.Removing) (none control.None, _ error) {
	if err := c.require(rights.Write); err != nil {
		return none, err
	}
	if req.KeepOrigin {
		return none, c.server.Blocks.Uncache(ctx, c.dir.Ino, req.Group)
	}
	remove := catalog.RemoveGroup{Dir: c.dir.Ino, Group: req.Group}
	if c.caller.MayRemoveOnlyOwn(c.dir) {
		remove.Owner = &c.caller.UID
	}
	return none, c.server.Blocks.RemoveGroup(ctx, remove)
}

// reserve needs the right to write, since it can evict blocks as a put would.
func (c call) reserve(_ context.Context, size int64) (none control.None, err error) {
	c.session.releaseReservation()
	if err = c.require(rights.Write); err == nil && size != 0 {
		c.session.unreserve, err = c.server.Blocks.Reserve(size)
	}
	return none, err
}

// releaseReservation needs s.mu.
func (s *Session) releaseReservation() {
	if s.unreserve != nil {
		s.unreserve()
		s.unreserve = nil
	}
}

func (c call) warm(ctx context.Context, everywhere bool) (control.None, error) {
	return control.None{}, c.server.Versions.Warm(ctx, c.file.Version(), everywhere)
}

func (c call) canTake(ctx context.Context, _ control.None) (bool, error) {
	remove, err := c.server.Versions.Removal(ctx, c.file.Version(), c.name, c.caller.MayRemove)
	return remove != nil, err
}

func (c call) take(ctx context.Context, _ control.None) (control.None, error) {
	return control.None{}, c.server.Versions.RemoveIfCurrent(ctx, c.file.Version(), c.name, c.caller.MayRemove)
}
