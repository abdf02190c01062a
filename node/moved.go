package node

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/address"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
)

// These forward to where things now are, for callers that have not moved yet.

// ErrEvicted is read.ErrEvicted.
var ErrEvicted = read.ErrEvicted

//go:fix inline
type Located = command.Located

//go:fix inline
type Output = command.Output

//go:fix inline
type MayRemove = command.MayRemove

//go:fix inline
func IsSlice(ino block.Ino) bool { return spark.IsSlice(ino) }

func (h *Handle) Warm(ctx context.Context, everywhere bool) error {
	return h.node.commands.Warm(ctx, h.version, everywhere)
}

//go:fix inline
func (n *Node) Uncache(ctx context.Context, dir block.Ino, group block.Group) error {
	return n.Commands().Uncache(ctx, dir, group)
}

//go:fix inline
func (n *Node) Reserve(size int64) (release func(), err error) {
	return n.Commands().Reserve(size)
}

//go:fix inline
func (n *Node) Drain(ctx context.Context, name string) (progress proto.DrainProgress, stop func(), err error) {
	return n.Commands().Drain(ctx, name)
}

//go:fix inline
func (n *Node) Forget(ctx context.Context, name string) error {
	return n.Commands().Forget(ctx, name)
}

//go:fix inline
func (n *Node) Backup(ctx context.Context) ([]byte, error) {
	return n.Commands().Backup(ctx)
}

//go:fix inline
func (n *Node) Fsck(ctx context.Context, repair bool, progress func(done, total int)) (proto.FsckReport, error) {
	return n.Commands().Fsck(ctx, repair, progress)
}

//go:fix inline
func (n *Node) Locate(ctx context.Context, key catalog.Key, askNodes bool) (Located, error) {
	return n.Commands().Locate(ctx, key, askNodes)
}

//go:fix inline
func (n *Node) LocateMatching(ctx context.Context, dir block.Ino, matches func(name string) bool, askNodes bool) ([]Located, error) {
	return n.Commands().LocateMatching(ctx, dir, matches, askNodes)
}

//go:fix inline
func (n *Node) Outputs(ctx context.Context, dir block.Ino, shuffle *uint64, thorough bool, mayRead func(*catalog.Entry) bool) ([]Output, error) {
	return n.Commands().Outputs(ctx, dir, shuffle, thorough, mayRead)
}

//go:fix inline
func (n *Node) RemoveGroup(ctx context.Context, remove catalog.RemoveGroup) error {
	return n.Commands().RemoveGroup(ctx, remove)
}

func (h *Handle) Removal(ctx context.Context, may MayRemove) (*catalog.Remove, error) {
	return h.node.commands.Removal(ctx, h.version, may)
}

func (h *Handle) RemoveIfCurrent(ctx context.Context, may MayRemove) error {
	return h.node.commands.RemoveIfCurrent(ctx, h.version, may)
}

//go:fix inline
func (n *Node) Registered() bool {
	return n.Commands().Registered()
}

//go:fix inline
func (n *Node) Load() proto.Load {
	return n.Commands().Load()
}

//go:fix inline
func (n *Node) CountError() {
	n.Commands().CountError()
}

//go:fix inline
func (n *Node) Status(ctx context.Context) (proto.Status, error) {
	return n.Commands().Status(ctx)
}

//go:fix inline
func (n *Node) Sample(ctx context.Context) (proto.Status, error) {
	return n.Commands().Sample(ctx)
}

//go:fix inline
func (n *Node) Space(ctx context.Context) (total, free int64, err error) {
	return n.Commands().Space(ctx)
}

//go:fix inline
func (n *Node) LiveNodes() []block.Node {
	return n.Commands().LiveNodes()
}

//go:fix inline
func (n *Node) Overview(ctx context.Context) (proto.Overview, error) {
	return n.Commands().Overview(ctx)
}

//go:fix inline
func (n *Node) Search(ctx context.Context, text string) (proto.SearchResult, error) {
	return n.Commands().Search(ctx, text)
}

//go:fix inline
const DefaultPort = address.DefaultPort

//go:fix inline
type Rehearsal = Preflight

//go:fix inline
func Rehearse(cfg Config) (*Preflight, error) { return NewPreflight(cfg) }

//go:fix inline
func (p *Preflight) Greet(addr string) error { return p.ProbePeer(addr) }
