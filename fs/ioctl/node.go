package ioctl

import (
	"context"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/write"
)

// Node is all that the commands need of the node.
type Node struct {
	Cluster  Cluster
	Blocks   Blocks
	Puts     Puts
	Waiter   Waiter
	Versions Versions
}

// Cluster is what the commands about the whole cluster need of the node.
type Cluster interface {
	Self() block.Node
	Status(ctx context.Context) (proto.Status, error)
	Sample(ctx context.Context) (proto.Status, error)
	Drain(ctx context.Context, name string) (progress proto.DrainProgress, stop func(), err error)
	Forget(ctx context.Context, name string) error
	Backup(ctx context.Context) ([]byte, error)
	Fsck(ctx context.Context, repair bool, progress func(done, total int)) (proto.FsckReport, error)
}

// Blocks is what the commands about a directory's blocks need of the node.
type Blocks interface {
	Locate(ctx context.Context, key catalog.Key, askNodes bool) (command.Located, error)
	LocateMatching(ctx context.Context, dir block.Ino, matches func(name string) bool, askNodes bool) ([]command.Located, error)
	Outputs(ctx context.Context, dir block.Ino, shuffle *uint64, thorough bool, mayRead func(*catalog.Entry) bool) ([]command.Output, error)
	RemoveGroup(ctx context.Context, remove catalog.RemoveGroup) error
	Uncache(ctx context.Context, dir block.Ino, group block.Group) error
	Reserve(size int64) (release func(), err error)
}

// Puts begins the puts that commands make.
type Puts interface {
	Begin(ctx context.Context, req write.PutRequest) (*write.HeldPut, error)
}

// Waiter waits for a name to be published.
type Waiter interface {
	Await(ctx context.Context, at catalog.Key) error
}

// Versions is what the commands on an open file need of the node. The version is nil if the file is a draft.
type Versions interface {
	Warm(ctx context.Context, v *read.Version, everywhere bool) error
	Removal(ctx context.Context, v *read.Version, name catalog.Key, may command.MayRemove) (*catalog.Remove, error)
	RemoveIfCurrent(ctx context.Context, v *read.Version, name catalog.Key, may command.MayRemove) error
}

// File is an open file that commands are run on.
type File interface {
	Version() *read.Version
}

// Names is the kernel's cache of names.
type Names interface {
	ForgetName(key catalog.Key)
}

// Failures is the mount's recent failed calls.
type Failures interface {
	SeenBy(caller rights.Caller) []control.Failure
}
