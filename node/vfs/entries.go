package vfs

import (
	"context"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Catalog is a node's view of the catalog.
type Catalog interface {
	Lookup(ctx context.Context, key catalog.Key) (proto.View, error)
}

// Entries returns a way for package catalog to walk up the tree.
func Entries(ctx context.Context, names Catalog) func(catalog.Key) (*catalog.Entry, error) {
	return func(key catalog.Key) (*catalog.Entry, error) {
		view, err := names.Lookup(ctx, key)
		return view.Entry, err
	}
}
