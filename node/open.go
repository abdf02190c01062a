package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/read"
)

// Create makes a file and opens it. It never waits for a writer.
func (n *Node) Create(ctx context.Context, at catalog.Key, mode uint32, owner Owner, access Access) (File, *Handle, error) {
	// An open that would have kept what was there, such as an append's or a lock
	// file's, has changed nothing yet, and must not undo another node's write.
	if !access.Write || !access.Truncate && !access.Exclusive && !block.IsID(at.Name) {
		file, err := n.Make(ctx, at, mode, owner, "")
		if err != nil {
			return File{}, nil, err
		}
		return file, n.openMade(file.Entry, access), nil
	}
	if err := n.checkRoomIn(ctx, at.Dir); err != nil {
		return File{}, nil, err
	}
	create := n.creation(at, mode, owner)
	create.Unborn = block.IsID(at.Name)
	return n.createDraft(ctx, create, access)
}

// createDraft may fail after it has made the name. A put's name then goes with its
// claim. Any other stays, empty, since another node may have opened it to write.
func (n *Node) createDraft(ctx context.Context, create *catalog.Create, access Access) (File, *Handle, error) {
	claim := n.newClaim(create.Ino, create.Unborn)

	// The draft is listed first, for those who see the name before Claim returns.
	d := n.newDraft(create.Entry(0), create.Unborn)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.yields = !d.put && !access.Truncate
	n.setDraft(d)
	view, advice, err := n.master.Claim(ctx, claim, create)
	if err == nil {
		view = madeBy(create, view)
		d.claimed(claim, view.Entry, advice)
		err = d.startEmpty(ctx)
	}
	if err != nil {
		d.end()
		return File{}, nil, err
	}
	return File{Entry: view.Entry, Extent: d.extentOrBase()}, d.addWriter(access), nil
}

// OpenFound opens a file that a lookup has found, only to append to it. If the file has
// been removed since, the open counts as having come first.
func (n *Node) OpenFound(ctx context.Context, e *catalog.Entry) (*Handle, error) {
	access := Access{Write: true, Append: true}
	h, err := n.Open(ctx, e.Ino, access)
	if errors.Is(err, block.ErrNotFound) {
		return n.openMade(withVersion(e, block.Version{}, e.Mtime), access), nil
	}
	return h, err
}

func (n *Node) openMade(e *catalog.Entry, access Access) *Handle {
	if !access.Write {
		return &Handle{node: n, version: read.Empty(e), access: access}
	}
	for {
		d := n.sharedDraft(e, false)
		if d.mu.Lock(); !d.ended {
			defer d.mu.Unlock()
			if d.base == nil && d.copy.Load() == nil {
				d.base = read.Empty(e)
			}
			return d.addWriter(access)
		}
		d.mu.Unlock()
	}
}

func (n *Node) openToWrite(ctx context.Context, file block.Ino, access Access) (*Handle, error) {
	for {
		view, err := n.master.Lookup(ctx, catalog.Self(file))
		if err != nil {
			return nil, err
		}
		d := n.sharedDraft(view.Entry, true)
		if d == nil {
			return n.openPut(ctx, view.Entry, access)
		}
		if err := d.lockOpen(ctx); err != nil {
			return nil, err
		}
		if !d.ended {
			defer d.mu.Unlock()
			return d.join(ctx, access)
		}
		d.mu.Unlock()
	}
}

// sharedDraft returns the draft that a file's writers on this node share, or nil
// if they must take turns at puts.
func (n *Node) sharedDraft(e *catalog.Entry, mayBePut bool) *draft {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch d := n.drafts[e.Ino]; {
	case d != nil && !d.put:
		return d
	case mayBePut && (d != nil || e.Unborn || block.IsID(e.Name)):
		return nil
	}
	n.drafts[e.Ino] = n.newDraft(e, false)
	return n.drafts[e.Ino]
}

func (n *Node) openPut(ctx context.Context, e *catalog.Entry, access Access) (*Handle, error) {
	d := n.newDraft(e, true)
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := d.takeClaim(ctx, true); err != nil {
		return nil, err
	}
	n.setDraft(d)
	// Taking over from a first put that failed, there is no version to start from.
	access.Truncate = access.Truncate || d.entry.Load().Unborn
	return d.join(ctx, access)
}

// join adds a writer. It needs d.mu.
func (d *draft) join(ctx context.Context, access Access) (*Handle, error) {
	var err error
	switch {
	case access.Truncate && d.copy.Load() == nil:
		err = d.startEmpty(ctx)
	case access.Truncate:
		err = d.change(ctx, truncation(0))
	case d.copy.Load() == nil:
		if err = d.rebase(ctx, access.Read); len(d.writers) > 0 && (d.base != nil || !access.Read) {
			err = block.IgnoreNotFound(err) // removed, but open
		}
	}
	if err != nil {
		if len(d.writers) == 0 {
			d.end()
		}
		return nil, err
	}
	return d.addWriter(access), nil
}

func (d *draft) addWriter(access Access) *Handle {
	h := &Handle{node: d.node, draft: d, access: access, opener: inProcess{}, wrote: access.Truncate}
	d.writers[h] = struct{}{}
	d.mappable.CompareAndSwap(false, access.Read)
	d.goesOn()
	return h
}
