package client

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Status describes the cluster. The census of blocks is left empty unless asked for.
func (c *Client) Status(ctx context.Context, census bool) (proto.Status, error) {
	return callWithin(ctx, c, proto.StatusCall, proto.ScanTimeout, proto.StatusRequest{Census: census})
}

// Registered reports whether the node has a session with a master, as far as it knows.
func (c *Client) Registered() bool {
	l, _ := c.current()
	return l != nil
}

// Audit checks the catalog, and counts each block's copies.
func (c *Client) Audit(ctx context.Context) (proto.Audit, error) {
	return callWithin(ctx, c, proto.AuditCall, proto.ScanTimeout, proto.None{})
}

// Hurry starts every repair that is waiting for a node to restart, or to be tried again.
func (c *Client) Hurry(ctx context.Context) error {
	_, err := call(ctx, c, proto.RepairNowCall, proto.None{})
	return err
}

// Drain starts to empty a node, or says how far that has got. It goes on only
// while it is asked about at least once a second.
func (c *Client) Drain(ctx context.Context, name string) (proto.DrainProgress, error) {
	return call(ctx, c, proto.DrainCall, name)
}

// Forget gives up on a node that is away.
func (c *Client) Forget(ctx context.Context, name string) error {
	_, err := call(ctx, c, proto.ForgetCall, name)
	return err
}

// Versions describes the first few of these versions, and at least one.
func (c *Client) Versions(ctx context.Context, ids []block.VersionID) ([]proto.PublishedVersion, error) {
	return call(ctx, c, proto.VersionsCall, ids[:min(len(ids), proto.MaxVersionsPerCall)])
}
