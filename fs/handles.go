package fs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/closes"
	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// fewFiles is a number of open files that is too small to be worth a count of descriptors.
const fewFiles = 16

// Reads that outlast this many barriers, and this wait after each, are taken for those of a descriptor that is still open.
const (
	maxReadAheadRounds = 3
	maxReadAheadWait   = 100 * time.Millisecond
)

// fileHandle is one of the kernel's open files.
type fileHandle struct {
	file  *files.Handle // the node's handle
	inode *inodes.Inode
	ino   block.Ino
	uid   uint32       // the opener's
	reply fuse.OpenOut // to its open; Fh is its id

	reading    reading
	closes     closes.File
	session    ioctl.Session
	lastWriter atomic.Pointer[[]uint64] // the kernel's lock owner ids for the process that last wrote through it

	readsBegun, readsEnded atomic.Int64
}

// Released allows for read-ahead, which goes on after the last close. The kernel sends the
// release only once that has been answered, so a barrier that meets a read proves nothing.
func (e closeEvidence) Released() bool {
	h := e.handle
	for range maxReadAheadRounds {
		ended := h.readsEnded.Load()
		if e.File.Released() {
			return true
		}
		begun := h.readsBegun.Load()
		if !h.usesPageCache() || begun == ended {
			break
		}
		for deadline := time.Now().Add(maxReadAheadWait); h.readsEnded.Load() < begun && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	}
	return false
}

// writer fails for a handle that is only for reading.
func (h *fileHandle) writer() (*write.Writer, error) {
	if writer := h.file.Writer(); writer != nil {
		return writer, nil
	}
	return nil, block.ErrInvalid.Errorf("the file is not open for writing")
}

// extent describes the handle's content, with what a reader has been shown of its file's growth.
func (h *fileHandle) extent() vfs.Extent {
	if growth := h.reading.growth; growth != nil {
		return growth.Extent(h.file)
	}
	return h.file.Extent()
}

// readAt reads what extent describes.
func (h *fileHandle) readAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if growth := h.reading.growth; growth != nil {
		return growth.ReadAt(ctx, h.file, p, offset)
	}
	return h.file.ReadAt(ctx, p, offset)
}

// hasGrown reports whether the handle reads more than its own content.
func (h *fileHandle) hasGrown() bool { return h.reading.growth != nil && h.reading.growth.Grown() }

func (h *fileHandle) usesPageCache() bool {
	return h.reply.OpenFlags&(fuse.FOPEN_PASSTHROUGH|fuse.FOPEN_DIRECT_IO) == 0
}

// readsCorruptCopy reports whether the handle reads a local copy that has been found bad.
func (h *fileHandle) readsCorruptCopy() bool {
	version := h.file.Version()
	return version != nil && version.LocalFile() != nil && version.LocalFile().FoundCorrupt()
}

// These methods implement locks.Handle.

func (h *fileHandle) Flushed() bool         { return h.closes.Flushed() }
func (h *fileHandle) Releasing() bool       { return h.closes.Releasing() }
func (h *fileHandle) Done() <-chan struct{} { return h.closes.Done() }
func (h *fileHandle) UID() uint32           { return h.uid }

func (h *fileHandle) SetLock(ctx context.Context, lock proto.Lock, wait bool) error {
	return h.file.SetLock(ctx, lock, wait)
}

// dirHandle is one of the kernel's open directories.
type dirHandle struct {
	session ioctl.Session

	mu      sync.Mutex       // held while the node lists the directory
	entries []*catalog.Entry // as of the last read from the start
}

// handleTable holds the open files and directories, by the ids that the kernel has for
// them. No id is used twice, or for both.
type handleTable struct {
	openFiles atomic.Int64 // len(files)

	mu     sync.Mutex
	lastID uint64
	files  map[uint64]*fileHandle
	dirs   map[uint64]*dirHandle
}

func newHandleTable() *handleTable {
	return &handleTable{files: map[uint64]*fileHandle{}, dirs: map[uint64]*dirHandle{}}
}

// file returns nil for a handle that has been released, which no request names.
func (t *handleTable) file(id uint64) *fileHandle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files[id]
}

// readers lists the files that are open only for reading.
func (t *handleTable) readers() (list []*fileHandle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.files {
		if h.file.Writer() == nil {
			list = append(list, h)
		}
	}
	return list
}

// addFile gives a handle its id.
func (t *handleTable) addFile(h *fileHandle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	h.reply.Fh, t.files[t.lastID] = t.lastID, h
	t.openFiles.Add(1)
}

func (t *handleTable) removeFile(h *fileHandle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.files, h.reply.Fh)
	t.openFiles.Add(-1)
}

// dir returns nil for the id of a file.
func (t *handleTable) dir(id uint64) *dirHandle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.dirs[id]
}

func (t *handleTable) addDir() (id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	t.dirs[t.lastID] = &dirHandle{}
	return t.lastID
}

func (t *handleTable) removeDir(id uint64) *dirHandle {
	t.mu.Lock()
	defer t.mu.Unlock()
	dir := t.dirs[id]
	delete(t.dirs, id)
	return dir
}

// checkDescriptors refuses an open that would take one of the last quarter of the
// node's descriptors. Those are for its peers, its catalog and the files already
// open, which no local user may starve.
func (t *handleTable) checkDescriptors() error {
	open := t.openFiles.Load()
	var limit unix.Rlimit
	if open < fewFiles || unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return nil
	}
	// The kernel gives out the lowest free number, so a new descriptor shows how many are in use.
	if next, err := unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil && unix.Close(next) == nil && uint64(next) < limit.Cur/4*3 {
		return nil
	}
	return block.ErrTooManyFiles.Errorf("%d files are open, and the node is near its limit of %d descriptors: raise its ulimit -n", open, limit.Cur)
}
