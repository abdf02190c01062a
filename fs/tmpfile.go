package fs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// Tmpfile opens a new file that has no name. Like a removed one, it has its attributes only in
// its inode, until Link names it.
func (fs *FS) Tmpfile(cancel <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	dir, req := fs.inodes.Get(in.NodeId), openRequestOf(&in.InHeader, in.Flags)
	return fs.errors.run(cancel, &in.InHeader, "create", "", func(ctx context.Context) error {
		if err := fs.handles.checkDescriptors(); err != nil {
			return err
		}
		file, opened, err := fs.resolver.files.CreateUnnamed(ctx, dir.File, syscall.S_IFREG|in.Mode&permissionBits, ownerOf(req.caller), req.access)
		if err != nil {
			return err
		}
		entry := fs.cache.LookupPrivate(dir.Child(""), file)
		h, err := fs.binder.bindPrivate(entry.Inode, file, opened, req)
		if err != nil {
			fs.cache.Forget(entry.Inode.ID, 1)
			return err
		}
		setEntry(&out.EntryOut, &entry)
		out.Nlink, out.OpenOut = 0, h.reply
		return nil
	})
}
