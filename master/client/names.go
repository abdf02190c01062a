package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Lookup returns the entry with a key, from the cache if it is there.
func (c *Client) Lookup(ctx context.Context, key catalog.Key) (proto.View, error) {
	view, known := c.cache.get(key)
	if !known && !key.IsSelf() && c.cache.worthListing(key.Dir) {
		if _, err := c.fetchListing(ctx, key.Dir); err != nil {
			return proto.View{}, err
		}
		view, known = c.cache.get(key)
	}
	if known {
		return present(view, nil)
	}
	view, _, err := ask(ctx, c, proto.LookupCall, proto.LookupRequest{Key: key}, nil)
	return present(view, err)
}

// Peek returns the entry with a key, if it is in the cache.
func (c *Client) Peek(key catalog.Key) (proto.View, bool) {
	view, known := c.cache.get(key)
	return view, known && view.Entry != nil
}

// Neighbours guesses, from the cache, which entries were made along with one.
func (c *Client) Neighbours(e *catalog.Entry) []proto.View { return c.cache.around(e.Parent, e.Ino) }

// AwaitBirth returns a file once its first put has ended, well or badly.
func (c *Client) AwaitBirth(ctx context.Context, file block.Ino) (proto.View, error) {
	view, _, err := ask(ctx, c, proto.LookupCall, proto.LookupRequest{Key: catalog.Self(file), AwaitBirth: true}, nil)
	return present(view, err)
}

// Watch returns as soon as an entry has changed or gone, and else after a short while.
func (c *Client) Watch(ctx context.Context, e *catalog.Entry) error {
	_, err := call(ctx, c, proto.WatchCall, proto.WatchRequest{Ino: e.Ino, Ctime: e.Ctime})
	return err
}

func present(view proto.View, err error) (proto.View, error) {
	if err == nil && view.Entry == nil {
		err = block.ErrNotFound
	}
	return view, err
}

// List returns a directory's entries in order of name. Only their names, inos
// and types are sure to be current.
func (c *Client) List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error) {
	entries, unknown, ok := c.cache.list(dir)
	if !ok {
		entries, err := c.fetchListing(ctx, dir)
		c.walk.listed(entries, true)
		return entries, err
	}
	for _, name := range unknown {
		view, err := c.Lookup(ctx, catalog.Key{Dir: dir, Name: name})
		if err == nil {
			entries = append(entries, view.Entry)
		} else if !errors.Is(err, block.ErrNotFound) {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(a, b *catalog.Entry) int { return cmp.Compare(a.Name, b.Name) })
	c.walk.listed(entries, false)
	return entries, nil
}

func (c *Client) fetchListing(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error) {
	f := c.cache.begin(nil)
	var listed proto.NamesReply
	for req := (proto.ListRequest{Dir: dir}); ; req.After = listed.Names[len(listed.Names)-1].Key.Name {
		page, err := call(ctx, c, proto.ListCall, req)
		if err != nil {
			c.cache.finish(f, nil)
			return nil, err
		}
		listed.Names = append(listed.Names, page.Names...)
		listed.Changing = append(listed.Changing, page.Changing...)
		if !page.More {
			c.cache.finishListing(f, dir, listed)
			return listed.Entries(), nil
		}
	}
}

// Change applies an operation, and returns what is then at its first key.
func (c *Client) Change(ctx context.Context, op catalog.Op) (proto.View, error) {
	return c.change(ctx, proto.ChangeRequest{Op: op})
}

// ChangeUnseen is Change for an operation that did not come through the kernel.
// This node's mirror knows nothing of it, so the master revokes its names here
// too.
func (c *Client) ChangeUnseen(ctx context.Context, op catalog.Op) (proto.View, error) {
	return c.change(ctx, proto.ChangeRequest{Op: op, RevokeCaller: true})
}

func (c *Client) change(ctx context.Context, req proto.ChangeRequest) (proto.View, error) {
	req.OpID = c.NewID()
	req.Op.ID = req.OpID
	view, _, err := ask(ctx, c, proto.ChangeCall, req, req.Op.Touches())
	return view, err
}

// Sync makes every change so far survive a power cut.
func (c *Client) Sync(ctx context.Context) error {
	_, err := call(ctx, c, proto.SyncCall, proto.None{})
	return err
}
