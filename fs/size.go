package fs

import "github.com/blockfs/blockfs/node"

// raiseSize makes sure that the kernel does not take an inode for shorter than the
// content that it is being bound to. It may still go by another version's size, and
// copy_file_range and sendfile would stop there without asking. The only way to
// tell it is to store a byte at the end, and take that back. It needs in.opening.
func (fs *FS) raiseSize(in *inode, opened *node.Handle, sized bool) {
	fs.mu.Lock()
	resized, told := in.resized, in.told.Size
	in.resized = false
	fs.mu.Unlock()
	if sized && !resized {
		return
	}
	if size := opened.Extent().Size; size > told || resized && size > 0 {
		fs.server.InodeNotifyStoreCache(in.id, size-1, []byte{0})
		fs.server.InodeNotify(in.id, size-1, 1)
		in.paged = 0
	}
}

// noteWrittenSize spares the next reader raiseSize: the kernel knows the size of
// a file if it has written all of that through one inode.
func (fs *FS) noteWrittenSize(h *handle) {
	if !h.BeganEmpty() {
		return
	}
	in, size := h.inode, h.Extent().Size
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if len(fs.byIno[in.ino]) == 1 && len(in.handles) == 1 {
		in.told.Size, in.resized = size, false
	}
}
