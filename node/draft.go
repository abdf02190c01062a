package node

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// draft is a file that is open for writing on this node. All its handles share
// it, but for a BlockId's, which has one writer.
//
// It is unchanged until its first write or truncation, and reads as its base.
// Then it is changed, and has a claim and a copy. A close that may be the last
// makes it pending, and it ends with its last writer. See checkpoint.go for how
// one that never runs out of writers is published.
type draft struct {
	node *Node
	id   Content
	file block.Ino
	put  bool
	glance

	mu sync.RWMutex // guards all below
	origin
	terms
	standing
	users

	transfers []*peer.Transfer // replicas under way
	pending   *pending
	failure   error // why it can never be published
	unsynced  bool  // the catalog failed to sync its last version
	ended     bool
}

// glance is what can be seen of a draft without waiting for a writer.
type glance struct {
	entry atomic.Pointer[catalog.Entry] // that it started from
	copy  atomic.Pointer[store.Draft]   // while it is changed
	// changed is when the node last saw it change. The kernel stamps files by a
	// coarser clock, which could date a write before an earlier touch.
	changed      atomic.Int64
	mappable     atomic.Bool // a shared mapping can change it
	lent         atomic.Bool // the kernel writes its copy
	synced       atomic.Bool // its copy has been synced, and the catalog says so
	refused      atomic.Bool // its last flush failed, and said so
	flush        atomic.Pointer[lastFlush]
	flushedEarly atomic.Bool
}

// origin is where a draft's bytes came from.
type origin struct {
	base     *read.Version
	amends   bool            // they began as those of entry's version
	replaces block.VersionID // the Origin that its file must have, for it to be recovered
	hollow   int64           // leading bytes that only its base has; see hollow.go
}

// terms are how a draft is to be published.
type terms struct {
	level     block.Level
	releveled bool // its file has that level already, whether or not it is published
	ownLevel  bool // it has been set on the file itself, since the draft began
	inherits  bool // it is only its directory's, and yields to one set on the file
	pinned    bool
	durable   bool             // its version must be synced
	promised  bool             // and so must those that replace it: the file has had an fsync
	held      bool             // only by Commit
	needs     block.VersionID  // not without this version
	onlyOver  *block.VersionID // only in place of this one
	yields    bool             // while it is empty, in place of none
	sameBytes bool             // only the level changes
}

// standing is a draft's with the master.
type standing struct {
	claim  master.Claim // zero if it has none
	peers  []block.Node // suggested with the claim
	spent  bool         // the claim's version id has been used
	orphan bool         // its file has been removed
}

// users are those who have a draft open.
type users struct {
	writers  map[*Handle]struct{}
	deserted bool      // by a writer, whose writes are still in it
	nextCopy time.Time // see checkpointAppends
	copyDue  bool      // a checkpoint is waiting for that time
	closes   closes
	readers  int
	nextBase *baseChoice   // for the readers who have come while it is unchanged
	remains  *store.Reader // its last bytes, for readers that outlast it
}

func (n *Node) newDraft(e *catalog.Entry, put bool) *draft {
	d := &draft{node: n, id: Content(n.master.NewID()), file: e.Ino, put: put}
	d.level, d.writers = e.Level, map[*Handle]struct{}{}
	d.entry.Store(e)
	return d
}

func (n *Node) draftOf(file block.Ino) *draft {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.drafts[file]
}

// spec describes the draft's local copy to the store.
func (d *draft) spec() store.Spec {
	e := d.entry.Load()
	return store.Spec{Version: d.claim.Version, Level: d.level, RDD: block.RDDOf(e.Parent, e.Name), Replaces: e.Version.ID, Pinned: d.pinned}
}

// extent describes the draft if it is changed.
func (d *draft) extent() (Extent, bool) {
	copied := d.copy.Load()
	if copied == nil {
		return Extent{}, false
	}
	size, modified, err := copied.Stat()
	return Extent{Content: d.id, Size: size, Allocated: size, Modified: max(modified, d.changed.Load()), Draft: true}, err == nil
}

func (d *draft) extentOrBase() Extent {
	extent, changed := d.extent()
	if !changed {
		extent = extentOf(d.entry.Load())
		extent.Draft = true
	}
	return extent
}

func (d *draft) readAt(ctx context.Context, p []byte, offset int64) (n int, err error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if offset < d.hollow {
		if n, err = d.base.ReadAt(ctx, p[:min(int64(len(p)), d.hollow-offset)], offset); err != nil {
			return 0, err
		}
	}
	rest, err := d.readOwn(ctx, p[n:], offset+int64(n))
	return n + rest, err
}

func (d *draft) readOwn(ctx context.Context, p []byte, offset int64) (n int, err error) {
	switch copied := d.copy.Load(); {
	case copied != nil:
		n, err = copied.ReadAt(p, offset)
	case d.remains != nil:
		n, err = d.remains.File.ReadAt(p[:max(min(int64(len(p)), d.entry.Load().Version.Size-offset), 0)], offset)
	case d.base != nil && !d.ended:
		return d.base.ReadAt(ctx, p, offset)
	default:
		return 0, block.ErrIO.Errorf("the draft has been lost")
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// lend lets the kernel write a draft that started empty.
func (d *draft) lend(accept func(*os.File) bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	copied := d.copy.Load()
	if copied == nil || !d.lent.Load() && !d.mayLend() || !copied.Lend(accept) {
		return false
	}
	d.lent.Store(true)
	d.keep()
	return true
}

// mayLend needs d.mu.
func (d *draft) mayLend() bool {
	// The node would not see an msync, so after a power cut it could not tell a draft
	// that must replace the synced version from one that must not.
	hidesSyncs := !d.put && d.mappable.Load() && d.mustSync() && d.entry.Load().Version.Size > 0
	return !d.amends && !hidesSyncs && (d.put || len(d.writers) == 1)
}

func (n *Node) setDraft(d *draft) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.drafts[d.file] = d
}
