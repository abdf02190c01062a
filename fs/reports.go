package fs

import (
	"cmp"
	"path"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// The commands that only look.

func (call invocation) clusterStatus(control.None) (master.Status, error) {
	return call.node.Status(call.ctx)
}

func (call invocation) sample(control.None) (control.Sampled, error) {
	status, err := call.node.Sample(call.ctx)
	return control.Sampled{Self: call.node.Self().ID, Nodes: status.Nodes}, err
}

func (call invocation) recentFailures(control.None) ([]control.Failure, error) {
	return call.failures.seenBy(call.caller.Uid), nil
}

func (call invocation) locate(req control.Locating) ([]control.Block, error) {
	if req.Pattern {
		return call.locateMatching(req)
	}
	key, err := call.key(req.Name)
	if err != nil {
		return nil, err
	}
	switch located, err := call.node.Locate(call.ctx, key, req.AskNodes); {
	case err != nil:
		return nil, err
	case !permits(call.caller, located.Entry, unix.R_OK):
		return nil, block.ErrPermission
	default:
		return []control.Block{blockOf(located)}, nil
	}
}

// locateMatching leaves out the blocks that the caller may not read.
func (call invocation) locateMatching(req control.Locating) ([]control.Block, error) {
	if _, err := path.Match(req.Name, ""); cmp.Or(call.needs(0), err) != nil {
		return nil, cmp.Or(call.needs(0), block.ErrInvalid.Errorf("%q is not a pattern", req.Name))
	}
	found, err := call.node.LocateMatching(call.ctx, call.dir.Ino, func(name string) bool {
		matches, _ := path.Match(req.Name, name)
		return matches
	}, req.AskNodes)
	var blocks []control.Block
	for _, located := range found {
		if permits(call.caller, located.Entry, unix.R_OK) {
			blocks = append(blocks, blockOf(located))
		}
	}
	return blocks, err
}

func blockOf(l node.Located) control.Block {
	b := control.Block{
		Path: l.Name, ID: block.Describe(l.Name), Size: l.Version.Length(), Stored: l.Version.Size,
		Level: l.Level.String(), Copies: []control.Copy{},
	}
	for _, c := range l.Copies {
		b.Copies = append(b.Copies, control.Copy{Node: c.Node.Name, Tiers: c.Tiers.Names(), Role: c.Role.String()})
	}
	return b
}

func (call invocation) outputs(req control.Tracking) ([]control.Output, error) {
	if err := call.needs(0); err != nil {
		return nil, err
	}
	found, err := call.node.Outputs(call.ctx, call.dir.Ino, req.Shuffle, req.Thorough, func(e *catalog.Entry) bool { return permits(call.caller, e, unix.R_OK) })
	outputs := make([]control.Output, len(found))
	for i, o := range found {
		outputs[i] = control.Output{
			Shuffle: o.Shuffle, Map: o.Map, Size: o.Size, Partitions: o.Partitions,
			Holders: append([]string{}, o.Holders...), Problem: o.Problem,
		}
	}
	return outputs, err
}
