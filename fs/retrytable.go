package fs

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
)

// retryLifetime is how long the kernel is given to come back.
const retryLifetime = 2 * time.Second

// retry is an open that has been answered with ESTALE.
type retry struct {
	from       *inodes.Inode // the inode that it came to, or nil for a CREATE
	access     vfs.Access
	createMode uint32 // set if the caller is known to want the file made
	lookedUp   bool   // the kernel has looked a name up since
}

// retryKey tells whose retry a request belongs to.
type retryKey struct {
	thread proc.Thread
	at     inodes.Dentry // set only for proc.Unknown, which is many threads
}

func retryKeyOf(thread proc.Thread, at inodes.Dentry) retryKey {
	if thread != proc.Unknown {
		return retryKey{thread: thread}
	}
	return retryKey{at: at}
}

// retryTable holds the retries that are expected, and the files that their lookups have opened.
type retryTable struct {
	expected atomic.Int64 // len(retries), so that lookups and opens seldom need mu

	mu      sync.Mutex
	retries map[retryKey]*retry
	opened  map[*inodes.Inode]*files.Handle
}

func newRetryTable() *retryTable {
	return &retryTable{retries: map[retryKey]*retry{}, opened: map[*inodes.Inode]*files.Handle{}}
}

// expect records a retry, and returns the error that brings it about.
func (t *retryTable) expect(key retryKey, r retry) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retries[key] = &r
	t.expected.Store(int64(len(t.retries)))
	time.AfterFunc(retryLifetime, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.retries[key] == &r {
			t.remove(key)
		}
	})
	return errLookAgain
}

// noteLookup reports whether a lookup is part of a retry, and what that is to open the file for.
// The kernel may send several.
func (t *retryTable) noteLookup(key retryKey) (vfs.Access, bool) {
	if t.expected.Load() == 0 {
		return vfs.Access{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r, ok := t.retries[key]
	if !ok {
		return vfs.Access{}, false
	}
	r.lookedUp = true
	return r.access, true
}

// take ends the retry that an open is, and returns it. It returns nil for a first attempt.
func (t *retryTable) take(key retryKey) *retry {
	if t.expected.Load() == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.retries[key]
	t.remove(key)
	return r
}

// remove needs t.mu.
func (t *retryTable) remove(key retryKey) {
	delete(t.retries, key)
	t.expected.Store(int64(len(t.retries)))
}

// keepOpened keeps a file for the open of a private inode, and closes it if none comes in time.
func (t *retryTable) keepOpened(in *inodes.Inode, opened *files.Handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opened[in] = opened
	time.AfterFunc(retryLifetime, func() {
		if unused, ok := t.takeOpened(in); ok {
			unused.Close()
		}
	})
}

func (t *retryTable) takeOpened(in *inodes.Inode) (*files.Handle, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	opened, ok := t.opened[in]
	delete(t.opened, in)
	return opened, ok
}
