package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// retryTerm is how long a thread is expected back for.
const retryTerm = 2 * time.Second

// errLookAgain is ESTALE, at which the kernel looks the name up again and
// repeats the call, but only once.
var errLookAgain = errors.New("the kernel must look the name up again")

// retry is kept for a thread whose open came to the wrong inode, so that its
// second attempt cannot do the same. Its lookups find blank inodes, which nobody
// else has, and which become whatever is then opened.
type retry struct {
	from   *inode
	access node.Access
	create uint32 // the mode, if the caller is known to want the file made
	found  bool   // by a lookup
}

type retryKey struct {
	thread uint32
	at     dentry // only for thread 0, which is all those of other pid namespaces
}

func retryKeyOf(thread uint32, at dentry) retryKey {
	if thread != 0 {
		at = dentry{}
	}
	return retryKey{thread, at}
}

func (fs *FS) retryWith(key retryKey, r *retry) error {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.retries[key] = r
	time.AfterFunc(retryTerm, func() {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		if fs.retries[key] == r {
			delete(fs.retries, key)
		}
	})
	return errLookAgain
}

// findRetry is for a lookup, and takeRetry for the open that follows.
func (fs *FS) findRetry(key retryKey) *retry {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	r := fs.retries[key]
	if r != nil {
		r.found = true
	}
	return r
}

func (fs *FS) takeRetry(key retryKey) *retry {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	r := fs.retries[key]
	delete(fs.retries, key)
	return r
}

// lookupAgain answers the lookup of a retry. For a reader it opens the file at
// once, since that may be gone again by the time of the open.
func (fs *FS) lookupAgain(ctx context.Context, r *retry, at dentry, out *fuse.EntryOut) error {
	for {
		file, err := fs.node.Lookup(ctx, at.key())
		if err != nil || !file.IsFile() {
			return fs.enter(at, out, func() (node.File, error) { return node.File{Entry: file.Entry, Extent: file.Extent}, err })
		}
		var opened *node.Handle
		if !r.access.Write && !file.Unborn { // a lookup must not wait for a writer
			if opened, err = fs.openFile(ctx, file.Ino, at.key(), r.access); errors.Is(err, block.ErrNotFound) {
				continue
			}
		}
		fs.enterBlank(at, file, opened, out)
		return nil
	}
}

// enterBlank gives the kernel a blank inode, which keeps a handle ready, if
// there is one, for an open that comes soon.
func (fs *FS) enterBlank(at dentry, file node.File, ready *node.Handle, out *fuse.EntryOut) {
	if ready != nil {
		file.Extent = ready.Extent()
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	in := fs.newBlankInode(at, file)
	if ready != nil {
		in.ready.Store(ready)
		time.AfterFunc(retryTerm, func() { in.ready.Swap(nil).Close() })
	}
	fs.enterInode(in, at, file, 0, out)
}

// openBlank makes a blank inode that of whatever its name now leads to.
func (fs *FS) openBlank(ctx context.Context, in *inode, o opening, r *retry) (*handle, error) {
	fs.mu.Lock()
	at, file, dir := in.at, in.told, in.at.dir.told
	fs.mu.Unlock()
	opened := in.ready.Swap(nil)
	if opened == nil || opened.Access() != o.access {
		opened.Close()
		if r != nil {
			o.create = r.create
		}
		var err error
		if file, opened, err = fs.openAgain(ctx, at.key(), file, dir, o); err != nil {
			return nil, err
		}
	}
	return fs.attachBlank(in, file, opened, o)
}

// openAgain opens a name at which a lookup has found a file. That may be gone by now,
// and an open does not show O_CREAT. An append goes to the file that was found, which
// is right either way. A rewrite or a put nearly always has the flag.
func (fs *FS) openAgain(ctx context.Context, key catalog.Key, found, dir node.File, o opening) (node.File, *node.Handle, error) {
	onlyAppends := o.access == node.Access{Write: true, Append: true} && !found.Unborn && !block.IsID(key.Name)
	if o.create == 0 && !onlyAppends && (o.access.Truncate || o.access.Append) && permits(o.caller, dir.Entry, unix.W_OK|unix.X_OK) {
		o.create = found.Mode &^ found.Privileges()
	}
	file, opened, err := fs.openByName(ctx, key, o, true)
	if onlyAppends && o.create == 0 && errors.Is(err, block.ErrNotFound) {
		opened, err = fs.node.OpenFound(ctx, found.Entry)
		return found, opened, err
	}
	return file, opened, err
}

// reopen is for a retry that came with no lookup. Its path is /proc/self/fd/N,
// which means whatever N has open.
func (fs *FS) reopen(ctx context.Context, in *inode, o opening) (*handle, error) {
	in.opening.Lock()
	defer in.opening.Unlock()
	for _, bound := range in.handles {
		opened, err := bound.Reopen(ctx, o.access)
		if opened != nil {
			return fs.bind(in, opened, o), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
