package fs

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// retryTerm is how long an open waits for its caller to come back.
const retryTerm = 5 * time.Second

// retry is an open that came to the wrong inode. Told ESTALE, the kernel looks
// the name up again and retries, but only once. So the open is done in the
// first place, on the right inode, and kept for the thread that asked: whatever
// happens meanwhile, its lookup finds that inode and its open that handle.
type retry struct {
	from   *inode
	handle *handle // nil if the name was gone
	file   node.File
	found  bool // by a lookup
	expiry *time.Timer
}

type retryKey struct {
	thread uint32
	name   catalog.Key
}

func (fs *FS) retryWith(key retryKey, r *retry) fuse.Status {
	fs.mu.Lock()
	displaced := fs.retries[key] // threads of other pid namespaces are all 0
	fs.retries[key] = r
	r.expiry = time.AfterFunc(retryTerm, func() {
		fs.mu.Lock()
		expired := fs.retries[key] == r
		if expired {
			delete(fs.retries, key)
		}
		fs.mu.Unlock()
		if expired {
			r.abandon(fs)
		}
	})
	fs.mu.Unlock()
	displaced.abandon(fs)
	return fuse.Status(syscall.ESTALE)
}

// retryByName follows a name whose file went between lookup and open. Another
// may have been renamed over it, and then the name was never missing.
func (fs *FS) retryByName(ctx context.Context, key retryKey, from *inode, o opening) fuse.Status {
	for {
		file, err := fs.node.Lookup(ctx, key.name)
		if err != nil || !o.surelyPermitted(file) && (o.access.Write || !file.IsFile()) {
			return fs.retryWith(key, &retry{from: from})
		}
		opened, err := fs.node.Open(ctx, file.Ino, o.access)
		if err == nil {
			return fs.retryWith(key, &retry{from: from, handle: fs.attachAnywhere(file, opened, o), file: file})
		}
		if !errors.Is(err, block.ErrNotFound) {
			return fs.status("open", key.name.Name, err)
		}
	}
}

// enterRetry answers the lookup of a retry that has a handle.
func (fs *FS) enterRetry(key retryKey, out *fuse.EntryOut) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	r := fs.retries[key]
	if r == nil {
		return false
	}
	if r.found = true; r.handle == nil {
		return false
	}
	fs.enterInode(r.handle.inode, key.name, node.File{Entry: r.file.Entry, Extent: r.handle.Extent()}, 0, out)
	return true
}

func (fs *FS) takeRetry(key retryKey) *retry {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	r := fs.retries[key]
	delete(fs.retries, key)
	return r
}

// resume returns the handle that a retried open should get, or nil.
func (fs *FS) resume(r *retry, in *inode, o opening) *handle {
	if r == nil {
		return nil
	}
	if h := r.handle; h != nil && h.inode == in && h.access == o.access {
		r.expiry.Stop()
		return h
	}
	r.abandon(fs)
	if r.found || r.from != in || o.access.Write {
		return nil
	}
	// Back with no lookup: the path is /proc/self/fd/N, and means what N has open.
	in.opening.Lock()
	defer in.opening.Unlock()
	if bound := in.binding(); bound != nil {
		if shared := bound.Share(); shared != nil {
			return fs.bind(in, shared, o, false)
		}
	}
	return nil
}

func (r *retry) abandon(fs *FS) {
	if r == nil {
		return
	}
	r.expiry.Stop()
	if h := r.handle; h != nil {
		if h.access.Write {
			h.Abort()
		}
		fs.release(h)
	}
}
