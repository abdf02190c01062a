package client

import (
	"context"
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Locate returns a version's copies on live nodes. It fails with
// block.ErrNotFound if the version has been replaced or removed.
func (c *Client) Locate(ctx context.Context, id block.VersionID) ([]proto.Location, error) {
	found, err := c.LocateAll(ctx, []block.VersionID{id})
	locations, exists := found[id]
	if err == nil && !exists {
		err = block.ErrNotFound
	}
	return locations, err
}

// LocateAll is Locate for many versions. It leaves out those that are gone.
func (c *Client) LocateAll(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	all := map[block.VersionID][]proto.Location{}
	for some := range slices.Chunk(ids, proto.MaxVersionsPerCall) {
		found, err := call(ctx, c, proto.LocateCall, some)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}

// JoinSwarm says that this node will fetch all of a version, and can pass it on
// meanwhile. It returns the node to fetch from, or nil for any holder.
func (c *Client) JoinSwarm(ctx context.Context, id block.VersionID) (*block.Node, error) {
	return call(ctx, c, proto.JoinSwarmCall, id)
}

// LeaveSwarm undoes JoinSwarm. If the call fails the node registers again, which
// has the same effect.
func (c *Client) LeaveSwarm(id block.VersionID) {
	if l, _ := c.current(); l != nil {
		if _, err := callOn(c, l, proto.LeaveSwarmCall, proto.CallTimeout, id); err != nil {
			c.unlink(l)
		}
	}
}

// AwaitPins returns once all holders have pinned and unpinned as the catalog says.
func (c *Client) AwaitPins(ctx context.Context) error {
	c.Report()
	_, err := call(ctx, c, proto.AwaitPinsCall, proto.None{})
	return err
}
