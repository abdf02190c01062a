package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node"
)

// retryTerm is how long an open waits for its caller to come back.
const retryTerm = 5 * time.Second

// errLookAgain is ESTALE, at which the kernel looks the name up again and
// repeats the call, but only once.
var errLookAgain = errors.New("the kernel must look the name up again")

// retry is kept for a thread whose open came to the wrong inode, so that its
// second attempt cannot do the same, whatever happens meanwhile. Either the open
// has already been done, and the thread's lookup finds the inode of that handle;
// or its lookup finds a blank inode, which can become whatever is then opened.
type retry struct {
	from   *inode
	handle *handle
	file   node.File // of the handle
	create uint32    // the mode, if the caller is known to want the file made
	found  bool      // by a lookup
	expiry *time.Timer
}

type retryKey struct {
	thread uint32
	at     dentry
}

func (fs *FS) retryWith(key retryKey, r *retry) error {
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
	return errLookAgain
}

// retryByName follows a name whose file went between lookup and open. Another
// may have been renamed over it, and then the name was never missing.
func (fs *FS) retryByName(ctx context.Context, key retryKey, from *inode, o opening) error {
	file, opened, err := fs.openByName(ctx, key.at.key(), o, true)
	if errors.Is(err, block.ErrNotFound) {
		return fs.retryWith(key, &retry{from: from})
	} else if err != nil {
		return err
	}
	return fs.retryWith(key, &retry{from: from, handle: fs.attachAnywhere(key.at, file, opened, o), file: file})
}

// enterRetry answers a thread's lookup, if it is that of a retry with a handle.
// Otherwise it reports whether the lookup needs a blank inode.
func (fs *FS) enterRetry(thread uint32, at dentry, out *fuse.EntryOut) (answered, blank bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	r := fs.retries[retryKey{thread, at}]
	if r == nil {
		return false, false
	}
	if r.found = true; r.handle == nil {
		return false, true
	}
	fs.enterInode(r.handle.inode, at, node.File{Entry: r.file.Entry, Extent: r.handle.Extent()}, 0, out)
	return true, false
}

func (fs *FS) takeRetry(key retryKey) *retry {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	r := fs.retries[key]
	delete(fs.retries, key)
	return r
}

// resume returns the handle that a retried open should get, or nil.
func (fs *FS) resume(ctx context.Context, r *retry, in *inode, o opening) (*handle, error) {
	if r == nil {
		return nil, nil
	}
	if h := r.handle; h != nil && h.inode == in && h.access == o.access {
		r.expiry.Stop()
		return h, nil
	}
	r.abandon(fs)
	if r.from == in && !r.found { // so the path is /proc/self/fd/N, and means what N has open
		return fs.reopen(ctx, in, o)
	}
	return fs.openBlank(ctx, in, o, r.create)
}

// openBlank returns nil if the inode is not blank.
func (fs *FS) openBlank(ctx context.Context, in *inode, o opening, create uint32) (*handle, error) {
	fs.mu.Lock()
	at, told, blank := in.at, in.told, in.blank
	dir := at.dir.told
	fs.mu.Unlock()
	if !blank {
		return nil, nil
	}
	// An open does not show O_CREAT, but one that rewrites or appends nearly always has it.
	if o.create = create; create == 0 && (o.access.Truncate || o.appends) && permits(o.caller, dir.Entry, unix.W_OK|unix.X_OK) {
		o.create = told.Mode &^ told.Privileges()
	}
	file, opened, err := fs.openByName(ctx, at.key(), o, true)
	if err != nil {
		return nil, err
	}
	return fs.attachBlank(in, file, opened, o), nil
}

func (fs *FS) reopen(ctx context.Context, in *inode, o opening) (*handle, error) {
	in.opening.Lock()
	defer in.opening.Unlock()
	bound := in.binding()
	if bound == nil {
		return nil, nil
	}
	opened, err := bound.Reopen(ctx, o.access)
	if opened == nil {
		return nil, err
	}
	return fs.bind(in, opened, o, false), nil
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
