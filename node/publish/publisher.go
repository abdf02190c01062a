// Package publish turns bytes on this node into the next version of a file. It knows
// nothing of open files: package write calls it at a close, and so do a change of
// level and the recovery of a draft after a crash.
//
// Publishing has three steps:
//
//  1. A Claim tells the master that a version is coming, and gives that version its id.
//  2. Prepare does all that can fail, as put.go shows on one screen. It leaves the
//     version Pending: stored, replicated and in the catalog, but not yet visible.
//  3. Publish makes the version visible, or Withdraw takes it back.
//
// Invariants:
//   - The bytes of a version id never change. An id that Prepare has tried is not
//     used again, even if its version was never published.
//   - A version that is, or may be, pending in the catalog keeps its replicas.
//     The master publishes it if this node dies.
//
// Nothing here has a lock. The caller uses a Claim, its Content and its Pending from
// one goroutine at a time, except where a method says otherwise.
package publish

import (
	"context"
	"errors"
	"log/slog"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// maxAttempts bounds how often Prepare starts over after block.ErrClaimLost. The master gives
// that error if it has lost the claim, a peer with a replica has died, or the file now needs a synced version.
const maxAttempts = 3

// Master is what writing needs of the master.
type Master struct {
	NewID   func() uint64
	Names   Names
	Claims  Claims
	Locator Locator
	Locks   Locks
}

// Names reads and changes the catalog.
type Names interface {
	Lookup(ctx context.Context, key catalog.Key) (proto.View, error)
	Change(ctx context.Context, op catalog.Op) (proto.View, error)
	ResendCreate(ctx context.Context, create *catalog.Create) error
	Sync(ctx context.Context) error
}

// Claims is the master's side of a Claim and of its pending version.
type Claims interface {
	Acquire(ctx context.Context, claim proto.Claim) (proto.View, proto.Advice, error)
	Create(ctx context.Context, claim proto.Claim, create *catalog.Create) (proto.View, proto.Advice, error)
	Defer(ctx context.Context, claim proto.Claim, create *catalog.Create) (_ proto.View, _ proto.Advice, send func(context.Context) error)
	Update(claim proto.Claim)
	AwaitTurn(ctx context.Context, file block.Ino) error
	IsOpen(ctx context.Context, file block.Ino) (bool, error)
	Prepare(ctx context.Context, claim proto.Claim, prepare catalog.Prepare, holders map[block.NodeID]block.Copy) error
	Withdraw(ctx context.Context, claim proto.Claim) (published bool, err error)
	Publish(ctx context.Context, claim proto.Claim) error
	Release(ctx context.Context, claim proto.Claim, publish bool) error
}

// Locator knows where copies are, and where new ones should go.
type Locator interface {
	Locate(ctx context.Context, id block.VersionID) ([]proto.Location, error)
	Place(ctx context.Context, p proto.PlaceRequest) (proto.PlaceReply, error)
}

// Locks is the cluster's file locks.
type Locks interface {
	// Check fails with proto.ErrLockLost if this node has lost a lock on a file.
	Check(ctx context.Context, file block.Ino) error
	// MayHaveLost reports whether it has lost a lock on any file, or cannot tell.
	MayHaveLost() bool
	// Test returns a lock that is in the way of another, or one that is unlocked.
	Test(ctx context.Context, lock proto.Lock) (proto.Lock, error)
}

// Versions opens versions for reading, as a read.Reader does.
type Versions interface {
	Get(ctx context.Context, view proto.View) (*read.Version, error)
	OpenVersion(ctx context.Context, view proto.View) (*read.Version, error)
	CheckSynced(ctx context.Context, view proto.View) (proto.View, error)
}

// Publisher publishes versions for one node. It has no state of its own, only the
// parts of the node that it uses, so any number of goroutines may share it.
type Publisher struct {
	Self block.NodeID
	// Life ends when the node stops. Nothing else interrupts Prepare, Publish or Withdraw,
	// because the descriptor whose close began them is gone whatever they return.
	Life     context.Context
	Master   Master
	Store    *store.Store
	Room     *local.Copies
	Peers    *peer.Client
	Versions Versions
	Counters *activity.Counters
	Log      *slog.Logger
}

// Target is the file that content is for.
type Target struct {
	File     *catalog.Entry // as it was when the content began
	Level    block.Level    // of the new version
	OwnLevel bool           // that level has since been set on the file itself
}

// Options say how a version is to be published.
type Options struct {
	Target
	// Durable has the version's replicas and the catalog synced before Prepare returns.
	Durable bool
	// Fsynced says that a program has synced the bytes. At a level with disk, this version
	// and all that replace it are then durable.
	Fsynced bool
	// SyncCatalog has the catalog synced, even if the replicas are not.
	SyncCatalog bool
	// SameBytes says that only the level changes.
	SameBytes bool
	// Checkpoint says that the content's writer goes on. If that is the kernel, the version
	// is made from a copy.
	Checkpoint bool

	// OnlyOver, if set, is the only version that this one may replace. Otherwise
	// Prepare fails with block.ErrExists.
	OnlyOver *block.VersionID
	// UnlessOwnLevel has Prepare fail likewise if a level has been set on the file itself.
	UnlessOwnLevel bool
	// SkipIfEmpty has Prepare fail with ErrSkipped if the content is empty and the
	// file has a version.
	SkipIfEmpty bool
	// Needs, if set, is a version of another file that this one is published only with.
	Needs block.VersionID
}

// ErrSkipped is the result of Options.SkipIfEmpty.
var ErrSkipped = errors.New("an empty file does not replace one that was written meanwhile")

// Prepare makes content the pending version of its file. It fails with
// block.ErrNotFound if the file has been removed. The caller must check the
// result's Err, and then pass it to Publish or Withdraw, or release the claim.
func (p *Publisher) Prepare(claim *Claim, content *Content, opts Options) (pending *Pending, err error) {
	for range maxAttempts {
		if claim.versionUsed {
			if err := p.Renew(claim, content, opts.Target); err != nil {
				return nil, err
			}
		}
		if pending, err = p.newAttempt(claim, content, opts).run(); !errors.Is(err, block.ErrClaimLost) {
			break
		}
	}
	return pending, err
}

// Renew claims a file again, under a new version id. It fails with proto.ErrLockLost if
// whatever cost this node its claim has also cost it a lock on the file.
func (p *Publisher) Renew(claim *Claim, content *Content, target Target) error {
	if err := claim.renew(target); err != nil {
		return err
	}
	content.link.setVersion(claim.Version())
	return p.Master.Locks.Check(p.Life, claim.request.File)
}

// Publish makes a pending version visible, and ends its claim. It cannot fail: if the
// master cannot be reached, the master publishes the version by itself.
func (p *Publisher) Publish(claim *Claim, pending *Pending) {
	if !pending.sameBytes {
		p.Counters.AddWritten(pending.added)
	}
	claim.release(true)
}

// PublishAndRenew is Publish for a checkpoint whose writer keeps its claim, under a new version id.
// If the master cannot be reached, it is without the claim until the next Prepare takes that again.
func (p *Publisher) PublishAndRenew(claim *Claim, pending *Pending, target Target) {
	p.Counters.AddWritten(pending.added)
	claim.request.Behind = false
	err := p.Master.Claims.Publish(p.Life, claim.request)
	if claim.request.Base != nil {
		claim.RequireBase(pending.Version.ID)
	}
	if err == nil {
		err = claim.renew(target)
	}
	if err != nil {
		claim.lapse()
	}
	if errors.Is(err, block.ErrNotFound) {
		claim.Orphan()
	}
}

// Withdraw takes a pending version back and keeps its claim, so that the content can
// change again. If that fails, the version stays pending and the content must not change.
// An undecided flush is passed as for Claim.SetUndecidedFlush.
func (p *Publisher) Withdraw(claim *Claim, content *Content, pending *Pending, target Target, undecidedFlush uint64) error {
	claim.request.Flush = undecidedFlush
	published, err := p.Master.Claims.Withdraw(p.Life, claim.request)
	switch {
	case err != nil:
		return err
	case published: // the master took this node for dead
		Rebase(claim, content, pending.Version.ID)
		p.keepPublishedCopy(content, pending, claim.spec(target))
	default:
		pending.unseal()
	}
	return nil
}

// Rebase follows the publishing of content that is still being written. Its next
// version is to replace that one.
func Rebase(claim *Claim, content *Content, published block.VersionID) {
	if claim.request.Base != nil {
		claim.RequireBase(published)
	}
	content.link.setReplaces(published)
}
