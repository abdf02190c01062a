// Package xattr gets, lists and sets extended attributes. Those under "user.blockfs." are
// built in: they show or change how a block is stored. Others under "user." are kept in
// the catalog as they are, and no other namespace is supported. The package has no state.
package xattr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
)

const (
	userPrefix    = "user."
	builtinPrefix = userPrefix + "blockfs."
)

// The errors of Change that have no block.Kind.
var (
	ErrReadOnly = errors.New("read-only")
	ErrUnknown  = fmt.Errorf("want level, pin, ttl or atomic after %q", builtinPrefix)
)

// Node is what the package needs of the node's files.
type Node interface {
	Lookup(ctx context.Context, key catalog.Key) (vfs.File, error)
	SetXattr(ctx context.Context, set catalog.SetXattr) error
	Level(ctx context.Context, e *catalog.Entry) (block.Level, error)
	SetLevel(ctx context.Context, e *catalog.Entry, level block.Level) error
	Pinned(ctx context.Context, ino block.Ino) (bool, error)
	SetPin(ctx context.Context, e *catalog.Entry, pinned bool) error
	TTL(ctx context.Context, e *catalog.Entry) (*block.TTL, error)
	SetTTL(ctx context.Context, ino block.Ino, ttl *block.TTL) error
	Atomicity(ctx context.Context, e *catalog.Entry) (catalog.Atomicity, error)
	SetAtomicity(ctx context.Context, ino block.Ino, atomicity catalog.Atomicity) error
}

// Locator finds a block's copies.
type Locator interface {
	Locate(ctx context.Context, key catalog.Key, askNodes bool) (command.Located, error)
}

// Attributes serves the extended attributes of a node's files.
type Attributes struct {
	Node    Node
	Locator Locator
}

// Supported reports whether a name is in the one namespace that files can have attributes in.
func Supported(name string) bool { return strings.HasPrefix(name, userPrefix) }

// IsUsers reports whether a name is that of one of the user's own attributes, which blockfs only keeps.
func IsUsers(name string) bool { return Supported(name) && !strings.HasPrefix(name, builtinPrefix) }

// Get returns the value of one of an entry's attributes.
func (a Attributes) Get(ctx context.Context, e *catalog.Entry, name string) ([]byte, error) {
	if b, ok := builtins[name]; ok {
		value, err := b.get(a, ctx, e)
		return []byte(value), err
	}
	value, ok := e.Xattrs[name]
	if !ok {
		return nil, block.ErrNoAttribute
	}
	return value, nil
}

// List returns names as listxattr(2) does. It leaves out those that are inherited or
// read-only, so that a program can copy all that it lists.
func List(e *catalog.Entry) (list []byte) {
	names := slices.Collect(maps.Keys(e.Xattrs))
	for name, b := range builtins {
		if b.set != nil && b.isSet(e) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		list = append(append(list, name...), 0)
	}
	return list
}

// Change sets or removes an attribute. The kernel has checked that the caller may write the file.
func (a Attributes) Change(ctx context.Context, caller rights.Caller, set catalog.SetXattr) error {
	switch b, isBuiltin := builtins[set.Name]; {
	case spark.IsSlice(set.Ino):
		return rights.ErrNotOwner
	case b.set != nil:
		return a.changeBuiltin(ctx, caller, b, set)
	case isBuiltin:
		return fmt.Errorf("%s is %w", set.Name, ErrReadOnly)
	case strings.HasPrefix(set.Name, builtinPrefix): // a misspelt attribute must not look as if it had worked
		return fmt.Errorf("attribute %q: %w", set.Name, ErrUnknown)
	case !Supported(set.Name):
		return block.ErrUnsupported
	}
	return a.Node.SetXattr(ctx, set)
}

func (a Attributes) changeBuiltin(ctx context.Context, caller rights.Caller, b builtin, set catalog.SetXattr) error {
	file, err := a.Node.Lookup(ctx, catalog.Self(set.Ino))
	if err != nil {
		return err
	}
	if b.ownerOnly && !caller.ActsAsOwner(file.Entry) {
		return rights.ErrNotOwner
	}
	if err := set.Check(b.isSet(file.Entry)); err != nil {
		return err
	}
	if set.Remove {
		return b.set(a, ctx, file.Entry, nil)
	}
	return b.set(a, ctx, file.Entry, new(string(set.Value)))
}
