package client

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Old names, until their users have taken up the new ones.

// Holdings is now Store.
//
//go:fix inline
type Holdings = Store

// Lookup has moved.
//
//go:fix inline
func (c *Client) Lookup(ctx context.Context, key catalog.Key) (proto.View, error) {
	return c.Names.Lookup(ctx, key)
}

// Peek has moved.
//
//go:fix inline
func (c *Client) Peek(key catalog.Key) (proto.View, bool) {
	return c.Names.Peek(key)
}

// Neighbours has moved.
//
//go:fix inline
func (c *Client) Neighbours(e *catalog.Entry) []proto.View {
	return c.Names.Neighbours(e)
}

// AwaitBirth has moved.
//
//go:fix inline
func (c *Client) AwaitBirth(ctx context.Context, file block.Ino) (proto.View, error) {
	return c.Names.AwaitBirth(ctx, file)
}

// CheckSynced has moved.
//
//go:fix inline
func (c *Client) CheckSynced(ctx context.Context, file block.Ino) (proto.View, error) {
	return c.Names.CheckSynced(ctx, file)
}

// Watch has moved.
//
//go:fix inline
func (c *Client) Watch(ctx context.Context, e *catalog.Entry) error {
	return c.Names.Watch(ctx, e)
}

// List has moved.
//
//go:fix inline
func (c *Client) List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error) {
	return c.Names.List(ctx, dir)
}

// Change has moved.
//
//go:fix inline
func (c *Client) Change(ctx context.Context, op catalog.Op) (proto.View, error) {
	return c.Names.Change(ctx, op)
}

// ChangeUnseen has moved.
//
//go:fix inline
func (c *Client) ChangeUnseen(ctx context.Context, op catalog.Op) (proto.View, error) {
	return c.Names.ChangeOutsideKernel(ctx, op)
}

// Sync has moved.
//
//go:fix inline
func (c *Client) Sync(ctx context.Context) error {
	return c.Names.Sync(ctx)
}

// Remember has moved.
//
//go:fix inline
func (c *Client) Remember(claim proto.Claim) {
	c.Claims.Update(claim)
}

// WatchClaims has moved.
//
//go:fix inline
func (c *Client) WatchClaims(ctx context.Context, file block.Ino) error {
	return c.Claims.AwaitTurn(ctx, file)
}

// Prepare has moved.
//
//go:fix inline
func (c *Client) Prepare(ctx context.Context, claim proto.Claim, prepare catalog.Prepare, holders map[block.NodeID]block.Copy) error {
	return c.Claims.Prepare(ctx, claim, prepare, holders)
}

// Withdraw has moved.
//
//go:fix inline
func (c *Client) Withdraw(ctx context.Context, claim proto.Claim) (published bool, err error) {
	return c.Claims.Withdraw(ctx, claim)
}

// Release has moved.
//
//go:fix inline
func (c *Client) Release(ctx context.Context, claim proto.Claim, publish bool) error {
	return c.Claims.Release(ctx, claim, publish)
}

// SetLock has moved.
//
//go:fix inline
func (c *Client) SetLock(ctx context.Context, lock proto.Lock, wait bool, guardClaim uint64) error {
	return c.Locks.Set(ctx, lock, wait, guardClaim)
}

// TestLock has moved.
//
//go:fix inline
func (c *Client) TestLock(ctx context.Context, lock proto.Lock) (proto.Lock, error) {
	return c.Locks.Test(ctx, lock)
}

// CheckLocks has moved.
//
//go:fix inline
func (c *Client) CheckLocks(ctx context.Context, file block.Ino) error {
	return c.Locks.Check(ctx, file)
}

// MayHaveLostLocks has moved.
//
//go:fix inline
func (c *Client) MayHaveLostLocks() bool {
	return c.Locks.MayHaveLost()
}

// LostLocks has moved.
//
//go:fix inline
func (c *Client) LostLocks(file block.Ino) []proto.LockOwner {
	return c.Locks.Lost(file)
}

// ForgetLostLock has moved.
//
//go:fix inline
func (c *Client) ForgetLostLock(file block.Ino, owner proto.LockOwner) {
	c.Locks.ForgetLost(file, owner)
}

// Place has moved.
//
//go:fix inline
func (c *Client) Place(ctx context.Context, req proto.PlaceRequest) (proto.PlaceReply, error) {
	return c.Copies.Place(ctx, req)
}

// Locate has moved.
//
//go:fix inline
func (c *Client) Locate(ctx context.Context, id block.VersionID) ([]proto.Location, error) {
	return c.Copies.Locate(ctx, id)
}

// LocateAll has moved.
//
//go:fix inline
func (c *Client) LocateAll(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	return c.Copies.LocateAll(ctx, ids)
}

// Versions has moved.
//
//go:fix inline
func (c *Client) Versions(ctx context.Context, ids []block.VersionID) ([]proto.PublishedVersion, error) {
	return c.Copies.Versions(ctx, ids)
}

// JoinSwarm has moved.
//
//go:fix inline
func (c *Client) JoinSwarm(ctx context.Context, id block.VersionID) (*block.Node, error) {
	return c.Copies.JoinSwarm(ctx, id)
}

// LeaveSwarm has moved.
//
//go:fix inline
func (c *Client) LeaveSwarm(id block.VersionID) {
	c.Copies.LeaveSwarm(id)
}

// Report has moved.
//
//go:fix inline
func (c *Client) Report() {
	c.Copies.Report()
}

// ReportCopies has moved.
//
//go:fix inline
func (c *Client) ReportCopies() {
	c.Copies.ReportWithoutOrders()
}

// ReportEvictions has moved.
//
//go:fix inline
func (c *Client) ReportEvictions(ctx context.Context) error {
	return c.Copies.ReportEvictions(ctx)
}

// AwaitPins has moved.
//
//go:fix inline
func (c *Client) AwaitPins(ctx context.Context) error {
	return c.Copies.AwaitPins(ctx)
}

// Reclaim has moved.
//
//go:fix inline
func (c *Client) Reclaim(ctx context.Context) error {
	return c.Copies.Reclaim(ctx)
}

// ReclaimFallbacks has moved.
//
//go:fix inline
func (c *Client) ReclaimFallbacks(ctx context.Context) error {
	return c.Copies.ReclaimFallbacks(ctx)
}

// Status has moved.
//
//go:fix inline
func (c *Client) Status(ctx context.Context, census bool) (proto.Status, error) {
	return c.Admin.Status(ctx, census)
}

// Audit has moved.
//
//go:fix inline
func (c *Client) Audit(ctx context.Context) (proto.Audit, error) {
	return c.Admin.Audit(ctx)
}

// Overview has moved.
//
//go:fix inline
func (c *Client) Overview(ctx context.Context) (proto.Overview, error) {
	return c.Admin.Overview(ctx)
}

// Search has moved.
//
//go:fix inline
func (c *Client) Search(ctx context.Context, text string) (proto.SearchResult, error) {
	return c.Admin.Search(ctx, text)
}

// Hurry has moved.
//
//go:fix inline
func (c *Client) Hurry(ctx context.Context) error {
	return c.Admin.RepairNow(ctx)
}

// Drain has moved.
//
//go:fix inline
func (c *Client) Drain(ctx context.Context, name string) (proto.DrainProgress, error) {
	return c.Admin.Drain(ctx, name)
}

// Forget has moved.
//
//go:fix inline
func (c *Client) Forget(ctx context.Context, name string) error {
	return c.Admin.Forget(ctx, name)
}

// Backup has moved.
//
//go:fix inline
func (c *Client) Backup(ctx context.Context) (backup []byte, err error) {
	return c.Admin.Backup(ctx)
}

// Moved is now Reregister.
//
//go:fix inline
func (c *Client) Moved() { c.Reregister() }

// SetMirror is now SetKernelCache.
//
//go:fix inline
func (c *Client) SetMirror(k KernelCache) { c.SetKernelCache(k) }

// Claim is now Claims.Acquire without create, and Claims.Create with it. Change its callers by hand.
func (c *Client) Claim(ctx context.Context, claim proto.Claim, create *catalog.Create) (proto.View, proto.Advice, error) {
	if create == nil {
		return c.Claims.Acquire(ctx, claim)
	}
	return c.Claims.Create(ctx, claim, create)
}
