package read

import (
	"context"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// OpenRange opens part of a version as if it were a file of its own, with an entry of its
// own. The part begins at start, and has that entry's size. From a peer only
// the part is moved, and no copy is left, unless the version is compressed.
func (r *Reader) OpenRange(ctx context.Context, view proto.View, start int64, part *catalog.Entry) (*Version, error) {
	if part.Version.Size == 0 {
		return Empty(part), nil
	}
	whole, err := r.openForRange(ctx, view, start, start+part.Version.Size)
	if err != nil {
		return nil, err
	}
	return newVersion(part, shifted{whole, start}), nil
}

func (r *Reader) openForRange(ctx context.Context, view proto.View, start, end int64) (byteReader, error) {
	if view.Version.Uncompressed != 0 || r.cfg.Store.State(view.Version.ID).Tiers != 0 {
		return r.openPlain(ctx, view)
	}
	sources := newSourcePool(r.cfg, view.Version, view.Holders)
	if err := sources.keep(ctx); err != nil {
		return nil, err
	}
	return &directReader{sources: sources, start: start, end: end}, nil
}

// shifted is another reader's bytes from an offset on.
type shifted struct {
	byteReader
	by int64
}

func (s shifted) readAt(ctx context.Context, p []byte, offset int64) error {
	return s.byteReader.readAt(ctx, p, offset+s.by)
}
