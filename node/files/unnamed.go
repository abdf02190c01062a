package files

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// CreateUnnamed opens a new file that is in no directory, but inherits from one.
func (o *Opener) CreateUnnamed(ctx context.Context, dir block.Ino, mode uint32, owner vfs.Owner, access vfs.Access) (vfs.File, *Handle, error) {
	if err := o.checkRoomIn(ctx, dir); err != nil {
		return vfs.File{}, nil, err
	}
	create := vfs.Creation(catalog.Key{Dir: dir}, block.Ino(o.names.newID()), mode, owner)
	e, err := create.Inherit(time.Now().UnixNano(), vfs.Entries(ctx, o.names.catalog))
	if err != nil {
		return vfs.File{}, nil, err
	}
	h, err := o.onWriter(o.drafts.OpenUnnamed(ctx, e, access))
	if err != nil {
		return vfs.File{}, nil, err
	}
	return vfs.File{Entry: e, Extent: h.Extent()}, h, nil
}

// LinkUnnamed gives a file from CreateUnnamed its first name. The entry has the attributes
// that it is to have, which the catalog has not heard of.
func (n *Names) LinkUnnamed(ctx context.Context, e *catalog.Entry, at catalog.Key) error {
	return n.drafts.Name(ctx, e.WithName(at))
}
