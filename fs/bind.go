package fs

import (
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/closes"
	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/fs/locks"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
)

// binder makes the kernel's handles out of the node's. It binds each to an inode, and chooses
// how the kernel reaches its bytes: by passthrough, through the page cache, or directly.
type binder struct {
	kernel   *kernel
	inodes   *inodes.Table
	cache    *kcache.Cache
	handles  *handleTable
	locks    *locks.Table
	judge    *closes.Judge
	errors   *reporter
	follower *follower
	pages    *draftPages
}

// bind makes a handle on an inode of a file. It reports false if that is bound to other content.
func (b *binder) bind(in *inodes.Inode, ino block.Ino, opened *files.Handle, req openRequest) (*fileHandle, bool) {
	in.Data.Lock()
	defer in.Data.Unlock()
	return b.bindLocked(in, ino, opened, req)
}

// bindAny makes a handle on whichever inode at a dentry can take it.
func (b *binder) bindAny(at inodes.Dentry, file vfs.File, opened *files.Handle, req openRequest) *fileHandle {
	for {
		if h, ok := b.bind(b.inodes.Select(at, file, opened.Content()), file.Ino, opened, req); ok {
			return h
		}
	}
}

// bindPrivate makes a private inode stand for a file, and a handle on it. It discards the
// node's handle and fails if another open, through /proc, has taken the inode first.
func (b *binder) bindPrivate(in *inodes.Inode, file vfs.File, opened *files.Handle, req openRequest) (*fileHandle, error) {
	in.Data.Lock()
	defer in.Data.Unlock()
	if b.inodes.Assign(in, file) {
		if h, ok := b.bindLocked(in, file.Ino, opened, req); ok {
			return h, nil
		}
	}
	opened.Discard()
	return nil, errLookAgain
}

// bindLocked is bind, for a caller that holds the lock of the inode's DataPath.
func (b *binder) bindLocked(in *inodes.Inode, ino block.Ino, opened *files.Handle, req openRequest) (*fileHandle, bool) {
	h := &fileHandle{file: opened, inode: in, ino: ino, uid: req.caller.UID}
	h.reading.growth = growthFor(opened, b.handles.file(b.inodes.View(in).Binding.Handle))
	h.closes.Init(b.judge, ino, req.caller.Thread, opened.IsPut())
	bound, ok := b.admit(h, req)
	if !ok {
		return nil, false
	}
	if bound.AttrStale {
		b.cache.InvalidateAttr(in)
	}
	if opened.IsPut() && !opened.Draft().IsHeld() { // a command's put is published only by its commit
		h.closes.WatchExit()
	}
	if writer := opened.Writer(); writer != nil {
		writer.SetCloseEvidence(closeEvidence{File: &h.closes, handle: h, locks: b.locks, errors: b.errors})
	}
	if bound.Earlier == 0 && req.access.Read {
		b.correctSize(h, bound)
	}
	b.offerBacking(h, bound)
	h.reply.BackingID, h.reply.OpenFlags = in.Data.BackingID, b.chooseDataPath(h, bound, req)
	if !req.access.Write && !b.locks.Any(ino) { // a reader's close then needs no round trip
		h.reply.OpenFlags |= fuse.FOPEN_NOFLUSH
		h.closes.NoteFlush()
	}
	b.follower.attach(h)
	return h, true
}

// admit enters a handle in both tables, or in neither. The table of handles comes first,
// so that any handle that an inode names can be found.
func (b *binder) admit(h *fileHandle, req openRequest) (inodes.Bound, bool) {
	b.handles.addFile(h)
	bound, ok := b.inodes.Bind(h.inode, h.file.Content(), inodes.Handle{
		ID: h.reply.Fh, Opener: h.closes.Opener(), Reads: req.access.Read, Writes: h.file.Writer() != nil, OfDraft: h.file.Draft() != nil,
	})
	if ok && b.markIfCorrupt(h.inode, bound.Earlier) && !h.readsCorruptCopy() {
		b.inodes.Unbind(h.inode, h.reply.Fh) // the kernel would serve it the bad copy
		ok = false
	}
	if !ok {
		b.handles.removeFile(h)
	}
	return bound, ok
}

// markIfCorrupt reports whether one of an inode's handles reads a local copy that has been
// found bad, and if so keeps lookups from that inode. The id of the handle may be 0, for none.
func (b *binder) markIfCorrupt(in *inodes.Inode, handle uint64) bool {
	if handle == 0 {
		return false
	}
	if h := b.handles.file(handle); h == nil || !h.readsCorruptCopy() {
		return false
	}
	b.inodes.MarkCorrupt(in, handle)
	return true
}

// correctSize makes sure that the kernel does not take an inode for shorter than the content
// that it has been bound to. It may still go by another version's size, and copy_file_range
// and sendfile would stop there without asking.
func (b *binder) correctSize(h *fileHandle, bound inodes.Bound) {
	if bound.KnowsContent && !bound.SizeUncertain {
		return
	}
	if size := h.file.Extent().Size; size > bound.LastSize || bound.SizeUncertain && size > 0 {
		b.kernel.raiseSize(h.inode.ID, size)
		h.inode.Data.PageCache = 0
	}
}

// offerBacking sets up passthrough, if the kernel and the content allow it. The kernel cannot mix
// passthrough with other opens of an inode, so the first handle decides for the rest.
func (b *binder) offerBacking(h *fileHandle, bound inodes.Bound) {
	data := &h.inode.Data
	switch {
	case data.CachedByWriter && data.PageCache == h.file.Content() && bound.KnowsContent:
		// Passthrough would empty the page cache, and some programs, such as sqlite3, look at
		// a file before each time that they open it for writing.
	case bound.Earlier == 0 && b.kernel.mayPassThrough():
		h.file.OfferPassthrough(func(file *os.File) bool {
			id, ok := b.kernel.registerBacking(file)
			if ok {
				data.BackingID, data.PageCache = id, 0
			}
			return ok
		})
	case data.BackingID != 0:
		h.file.OfferPassthrough(func(*os.File) bool { return true }) // the kernel has the file already
	}
}

// chooseDataPath returns the open flags that say how the kernel reaches a handle's bytes.
func (b *binder) chooseDataPath(h *fileHandle, bound inodes.Bound, req openRequest) (flags uint32) {
	data := &h.inode.Data
	if data.BackingID != 0 {
		// The kernel would sync a synchronous write itself, but not tell the node. And a
		// gated draft's file suits only its first writer.
		draft, firstWriter := h.file.Draft(), req.access.Write && bound.Earlier == 0
		if req.synchronous || draft != nil && !firstWriter && draft.Gated() {
			return fuse.FOPEN_PASSTHROUGH | fuse.FOPEN_DIRECT_IO // only mappings then bypass the node
		}
		return fuse.FOPEN_PASSTHROUGH
	}
	// A descriptor that reads and edits a file is usually a database's, which mostly reads. Any other
	// writer would only fill the cache, or needs each of its writes to reach the node whole.
	if req.access == (vfs.Access{Read: true, Write: true}) && !req.synchronous {
		keep := b.pages.add(h, data.PageCache)
		if data.PageCache = 0; keep {
			return fuse.FOPEN_KEEP_CACHE
		}
		return 0
	}
	if b.pages.cacheOf(h) != nil { // or else the open would empty the cache that others use
		return fuse.FOPEN_DIRECT_IO | fuse.FOPEN_KEEP_CACHE
	}
	// For a reader the page cache suits only a version, and one whose size the kernel knows, since it
	// cuts reads off at that size. A fetch that can end in passthrough would be cached twice.
	version := h.file.Version()
	cacheable := bound.KnowsContent && version != nil && version.Entry().Version.Size > 0 &&
		(version.LocalFile() != nil || version.IsFetching() && !b.kernel.mayPassThrough())
	if cacheable && data.PageCache == h.file.Content() {
		return fuse.FOPEN_KEEP_CACHE
	}
	// The kernel empties the page cache only when it gets to the reply, so what the cache
	// holds is recorded again at the release.
	data.PageCache = 0
	if cacheable {
		return 0
	}
	return fuse.FOPEN_DIRECT_IO
}

// unbind undoes bind. It leaves the node's handle open.
func (b *binder) unbind(h *fileHandle) {
	in := h.inode
	in.Data.Lock()
	defer in.Data.Unlock()
	outcome := b.inodes.Unbind(in, h.reply.Fh)
	b.handles.removeFile(h)
	switch outcome {
	case inodes.ClosedStale:
		b.cache.InvalidateAttr(in)
	case inodes.Dropped:
		b.cache.Drop(b.inodes.View(in))
	}
	in.Data.CachedByWriter = false
	switch {
	case h.usesPageCache() && h.file.Draft() != nil:
		if left := b.pages.remove(h); outcome != inodes.StillOpen {
			in.Data.PageCache, in.Data.CachedByWriter = left, left != 0
		}
	case h.readsCorruptCopy():
		in.Data.PageCache = 0
	case h.usesPageCache():
		in.Data.PageCache = h.file.Content()
	}
	if outcome != inodes.StillOpen && in.Data.BackingID != 0 {
		b.kernel.unregisterBacking(in.Data.BackingID)
		in.Data.BackingID = 0
	}
}
