package publish

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/store"
)

// ClaimMode says how a claim treats the other writers of its file.
type ClaimMode uint8

const (
	// Shared is for a rewrite, which waits for nobody: the last to close wins.
	Shared ClaimMode = iota
	// TryExclusive fails with block.ErrLocked while the file has another writer.
	TryExclusive
	// Exclusive waits for the file's other writers.
	Exclusive
	// Idle announces no version: see proto.Claim.Idle.
	Idle
)

// Claim tells the master that this node is writing a file's next version. It keeps
// that version's copies from being collected and, if exclusive, is the write lock.
type Claim struct {
	publisher *Publisher
	request   proto.Claim // its ID is 0 while the master has no such claim
	name      string      // of the file, for the log

	advice      proto.Advice
	versionUsed bool // Prepare has tried the version id
	fileSynced  bool // the catalog says that the file has had an fsync
	orphaned    bool // the file has been removed, so nothing will be published
}

// NewClaim returns a claim on a file that has not been taken yet.
func (p *Publisher) NewClaim(file block.Ino) Claim {
	return Claim{publisher: p, request: proto.Claim{File: file}}
}

// Take registers the claim, and returns the file as it then is.
func (c *Claim) Take(ctx context.Context, mode ClaimMode) (proto.View, error) {
	request := c.newRequest(mode == TryExclusive || mode == Exclusive)
	request.Try, request.Idle = mode != Exclusive, mode == Idle
	view, advice, err := c.publisher.Master.Claims.Acquire(ctx, request)
	if errors.Is(err, block.ErrClaimLost) {
		return view, block.ErrNotFound
	} else if err == nil {
		c.granted(request, view, advice)
	}
	return view, err
}

// Create makes the file and registers the claim in one step. The claim on a
// first put is exclusive.
func (c *Claim) Create(ctx context.Context, create *catalog.Create) (proto.View, error) {
	request := c.newRequestFor(create)
	view, advice, err := c.publisher.Master.Claims.Create(ctx, request, create)
	if err == nil {
		view = vfs.Created(create, view)
		c.granted(request, view, advice)
	}
	return view, err
}

// Defer is Create without a call to the master, which hears of the file when its version is
// prepared, or at send. It returns a nil send if the master must be asked.
func (c *Claim) Defer(ctx context.Context, create *catalog.Create) (_ proto.View, send func(context.Context) error) {
	if !create.FirstPut && len(create.At.Name) > store.MaxNewName { // it could not be recovered
		return proto.View{}, nil
	}
	request := c.newRequestFor(create)
	view, advice, send := c.publisher.Master.Claims.Defer(ctx, request, create)
	if send != nil {
		c.granted(request, view, advice)
	}
	return view, send
}

func (c *Claim) newRequestFor(create *catalog.Create) proto.Claim {
	request := c.newRequest(create.FirstPut)
	request.Try = !create.FirstPut
	return request
}

func (c *Claim) newRequest(exclusive bool) proto.Claim {
	newID := c.publisher.Master.NewID
	return proto.Claim{ID: newID(), File: c.request.File, Version: block.VersionID(newID()), Exclusive: exclusive}
}

func (c *Claim) granted(request proto.Claim, view proto.View, advice proto.Advice) {
	c.request, c.advice, c.name = request, advice, view.Name
	c.fileSynced = c.fileSynced || view.Synced
}

// renew takes the claim again, with a new version id.
func (c *Claim) renew(target Target) error {
	p, request := c.publisher, c.request
	request.Version, c.versionUsed = block.VersionID(p.Master.NewID()), true // until the master has the new id
	view, advice, err := p.Master.Claims.Acquire(p.Life, request)
	if errors.Is(err, block.ErrClaimLost) && target.File.FirstPut {
		view, advice, err = c.recreate(request, target)
	}
	switch {
	case errors.Is(err, block.ErrLocked):
		return block.ErrClaimLost.Errorf("another node began to write the file while this one was cut off")
	case err != nil:
		return err
	}
	c.request, c.advice.Peers, c.versionUsed = request, advice.Peers, false
	c.fileSynced = c.fileSynced || view.Entry != nil && view.Synced
	return nil
}

// lapse ends the claim at the master, and publishes its pending version. The draft is left as
// if the master had lost its claim, and with a version id to name its copy by.
func (c *Claim) lapse() {
	c.release(true)
	newID := c.publisher.Master.NewID
	c.request.ID, c.request.Version, c.versionUsed = newID(), block.VersionID(newID()), true
	c.DropAdvice()
}

// recreate makes the name of a first put again. The master removes such a
// name when its node counts as dead, so that readers stop waiting, but the node may
// only have paused.
func (c *Claim) recreate(request proto.Claim, target Target) (proto.View, proto.Advice, error) {
	if target.File.IsLinked() { // this node does not know all of its names
		return proto.View{}, proto.Advice{}, block.ErrClaimLost.Errorf("its names were removed while this node was cut off")
	}
	e := new(*target.File)
	e.Level, e.OwnLevel, e.Pending = target.Level, e.OwnLevel || target.OwnLevel, nil
	view, advice, err := c.publisher.Master.Claims.Create(c.publisher.Life, request, catalog.Recreate(e))
	if errors.Is(err, block.ErrExists) || errors.Is(err, block.ErrNotFound) {
		err = block.ErrClaimLost.Errorf("its name was taken, or its directory removed, while this node was cut off")
	}
	return view, advice, err
}

// Held reports whether the claim has been taken, and not released.
func (c *Claim) Held() bool { return c.request.ID != 0 }

// IsExclusive reports whether the claim is the file's turn, as a rewrite's is not.
func (c *Claim) IsExclusive() bool { return c.request.Exclusive }

// Version returns the id that the next version will have.
func (c *Claim) Version() block.VersionID { return c.request.Version }

// FileSynced reports whether the file had had an fsync when it was claimed.
func (c *Claim) FileSynced() bool { return c.fileSynced }

// Orphaned reports whether the file is known to have been removed.
func (c *Claim) Orphaned() bool { return c.orphaned }

// Orphan notes that the file has been removed. As on a local disk it can still be
// written, so the claim gets a version id to name the copy by, if it has none.
func (c *Claim) Orphan() {
	c.orphaned = true
	if !c.Held() {
		c.request.Version = block.VersionID(c.publisher.Master.NewID())
	}
}

// RequireBase lets a claim that the master has lost be restored only while the file still
// has a version. Otherwise an edit of that version could undo another node's write.
func (c *Claim) RequireBase(id block.VersionID) {
	c.request.Base = &id
	c.publisher.Master.Claims.Update(c.request)
}

// GuardLocks keeps other nodes from locking the file while the claim lasts. It
// returns the claim's id, which tells the master so with the next lock request.
func (c *Claim) GuardLocks() uint64 {
	c.request.Guards = true
	c.publisher.Master.Claims.Update(c.request)
	return c.request.ID
}

// SetUndecidedFlush tells the master of a close that may have been the last, although
// no version is pending. The master then asks this node before it answers a lookup.
func (c *Claim) SetUndecidedFlush(id uint64) error {
	c.request.Flush = id
	return c.stopCaching()
}

// ResolveFlush undoes SetUndecidedFlush, with the next call about the claim.
func (c *Claim) ResolveFlush() { c.request.Flush = 0 }

// SetBehind tells the master that the draft has bytes which it publishes only on demand.
// No version may be pending.
func (c *Claim) SetBehind() error {
	if c.request.Behind {
		return nil
	}
	c.request.Behind = true
	err := c.stopCaching()
	c.request.Behind = err == nil
	return err
}

// stopCaching sends the master a claim that makes it ask this node at each lookup.
func (c *Claim) stopCaching() error {
	p := c.publisher
	// With nothing pending, Withdraw only updates the claim.
	if _, err := p.Master.Claims.Withdraw(p.Life, c.request); err != nil {
		return err
	}
	// Nodes that have the file cached would make no lookup. A change that sets nothing revokes it from them.
	_, err := p.Master.Names.Change(p.Life, catalog.Op{SetAttr: &catalog.SetAttr{Ino: c.request.File}})
	return block.IgnoreNotFound(err)
}

// DropAdvice forgets the peers that the master suggested, which suit only the
// level that the file had when it was claimed.
func (c *Claim) DropAdvice() { c.advice.Peers = nil }

// Release ends the claim, if it is held, and withdraws any version that is pending. If the
// master cannot be reached, it takes the claim for a dead node's, and publishes that version.
func (c *Claim) Release() { c.release(false) }

func (c *Claim) release(publish bool) {
	if !c.Held() {
		return
	}
	p := c.publisher
	if err := p.Master.Claims.Release(p.Life, c.request, publish); err != nil && p.Life.Err() == nil {
		p.Log.Warn("cannot tell the master that a draft has ended", "block", c.name, "error", err)
	}
	c.request.ID = 0
}

// spec describes the claimed version's copy to the store.
func (c *Claim) spec(target Target) store.Spec {
	e := target.File
	return store.Spec{Version: c.request.Version, Level: target.Level, RDD: block.RDDOf(e.Parent, e.Name), Replaces: e.Version.ID, Pinned: c.advice.Pinned}
}
