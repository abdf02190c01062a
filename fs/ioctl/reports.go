package ioctl

import (
	"context"
	"path"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/command"
)

// The commands in this file change nothing.

func (c call) status(ctx context.Context, _ control.None) (proto.Status, error) {
	return c.server.Cluster.Status(ctx)
}

func (c call) sample(ctx context.Context, _ control.None) (control.Sampled, error) {
	status, err := c.server.Cluster.Sample(ctx)
	return control.Sampled{Self: c.server.Cluster.Self().ID, Nodes: status.Nodes}, err
}

func (c call) failures(context.Context, control.None) ([]control.Failure, error) {
	return c.server.Failures.SeenBy(c.caller), nil
}

func (c call) mayRead(e *catalog.Entry) bool { return c.caller.May(rights.Read, e) }

func (c call) locate(ctx context.Context, req control.Locating) ([]control.Block, error) {
	if req.Pattern {
		return c.locateMatching(ctx, req)
	}
	key, err := c.key(req.Name)
	if err != nil {
		return nil, err
	}
	switch located, err := c.server.Blocks.Locate(ctx, key, req.AskNodes); {
	case err != nil:
		return nil, err
	case !c.mayRead(located.Entry):
		return nil, block.ErrPermission
	default:
		return []control.Block{blockOf(located)}, nil
	}
}

// locateMatching leaves out the blocks that the caller may not read.
func (c call) locateMatching(ctx context.Context, req control.Locating) ([]control.Block, error) {
	if err := c.require(rights.Search); err != nil {
		return nil, err
	}
	if _, err := path.Match(req.Name, ""); err != nil {
		return nil, block.ErrInvalid.Errorf("%q is not a pattern", req.Name)
	}
	matches := func(name string) bool {
		matched, _ := path.Match(req.Name, name)
		return matched
	}
	found, err := c.server.Blocks.LocateMatching(ctx, c.dir.Ino, matches, req.AskNodes)
	var blocks []control.Block
	for _, located := range found {
		if c.mayRead(located.Entry) {
			blocks = append(blocks, blockOf(located))
		}
	}
	return blocks, err
}

func blockOf(l command.Located) control.Block {
	b := control.Block{
		Path: l.Name, ID: block.Describe(l.Name), Size: l.Version.Length(), Stored: l.Version.Size,
		Level: l.Level.String(), Copies: []control.Copy{},
	}
	for _, c := range l.Copies {
		b.Copies = append(b.Copies, control.Copy{Node: c.Node.Name, Tiers: c.Tiers.Names(), Role: c.Role.String()})
	}
	return b
}

func (c call) outputs(ctx context.Context, req control.Tracking) ([]control.Output, error) {
	if err := c.require(rights.Search); err != nil {
		return nil, err
	}
	found, err := c.server.Blocks.Outputs(ctx, c.dir.Ino, req.Shuffle, req.Thorough, c.mayRead)
	outputs := make([]control.Output, len(found))
	for i, o := range found {
		outputs[i] = control.Output{
			Shuffle: o.Shuffle, Map: o.Map, Size: o.Size, Partitions: o.Partitions,
			Holders: append([]string{}, o.Holders...), Problem: o.Problem,
		}
	}
	return outputs, err
}
