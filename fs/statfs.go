package fs

import (
	"context"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/master/catalog"
)

// StatFs reports the space of the whole cluster.
func (fs *FS) StatFs(cancel <-chan struct{}, header *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	const unit = 4096
	var total, free int64
	status := fs.errors.run(cancel, header, "statfs", "", func(ctx context.Context) (err error) {
		total, free, err = fs.cluster.Space(ctx)
		return err
	})
	*out = fuse.StatfsOut{
		Bsize: unit, Frsize: unit, NameLen: catalog.MaxName,
		Blocks: uint64(total / unit), Bfree: uint64(free / unit), Bavail: uint64(free / unit),
	}
	return status
}
