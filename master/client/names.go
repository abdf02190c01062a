package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/namecache"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// Names reads and changes the catalog. It answers from the node's cache where it can,
// which is as good as asking the leader.
type Names struct {
	session *session.Session
	cache   *caches
	ids     *ids
	creates *creates
	walk    *walkDetector
}

func newNames(s *session.Session, cache *caches, ids *ids, creates *creates) *Names {
	return &Names{session: s, cache: cache, ids: ids, creates: creates, walk: newWalkDetector(cache.names.IsListed)}
}

// Lookup returns the entry with a key, or block.ErrNotFound. After many lookups in one
// directory, it fetches the whole directory.
func (n *Names) Lookup(ctx context.Context, key catalog.Key) (proto.View, error) {
	view, known := n.cache.names.GetFresh(key)
	if !known {
		if sent, err := n.creates.settle(ctx, key); err != nil {
			return proto.View{}, err
		} else if sent {
			view, known = n.cache.names.GetFresh(key)
		}
	}
	if !known && !key.IsSelf() {
		if listing := n.cache.names.WorthListing(key.Dir); listing != namecache.NoListing {
			if _, err := n.fetchListing(ctx, key.Dir, listing); err != nil {
				return proto.View{}, err
			}
			view, known = n.cache.names.GetFresh(key)
		}
	}
	if known {
		return mustExist(view, nil)
	}
	req := proto.LookupRequest{Key: key, Reserve: n.creates.table.Wants(key)}
	view, _, err := callCached(ctx, n.session, n.cache, proto.LookupCall, req, nil)
	if err == nil && !key.IsSelf() && !view.Busy { // no listing would save asking for a busy directory
		n.cache.names.NoteMiss(key.Dir, view.Entry != nil)
	}
	return mustExist(view, err)
}

// Peek returns the entry with a key if it is in the cache. It never calls the leader.
func (n *Names) Peek(key catalog.Key) (proto.View, bool) {
	view, known := n.cache.names.Get(key)
	return view, known && view.Entry != nil
}

// Cached returns those entries of a directory that are in the cache. They are only hints.
func (n *Names) Cached(dir block.Ino) []proto.View { return n.cache.names.Entries(dir) }

// AwaitFirstPut returns a file once its first put has ended. If that put failed, the
// file is gone.
func (n *Names) AwaitFirstPut(ctx context.Context, file block.Ino) (proto.View, error) {
	if _, err := n.creates.settle(ctx, catalog.Self(file)); err != nil {
		return proto.View{}, err
	}
	req := proto.LookupRequest{Key: catalog.Self(file), AwaitFirstPut: true}
	view, _, err := callCached(ctx, n.session, n.cache, proto.LookupCall, req, nil)
	return mustExist(view, err)
}

// CheckSynced returns a file as it is now. It fails if a node has synced newer bytes of
// the file that are out of reach, since serving the file's version would undo an fsync.
func (n *Names) CheckSynced(ctx context.Context, file block.Ino) (proto.View, error) {
	view, _, err := callCached(ctx, n.session, n.cache, proto.CheckSyncedCall, file, nil)
	return mustExist(view, err)
}

// mustExist turns a view with no entry into block.ErrNotFound.
func mustExist(view proto.View, err error) (proto.View, error) {
	if err == nil && view.Entry == nil {
		err = block.ErrNotFound
	}
	return view, err
}

// Watch returns as soon as an entry has changed or gone, or else after proto.PollWait.
func (n *Names) Watch(ctx context.Context, e *catalog.Entry) error {
	if _, err := n.creates.settle(ctx, catalog.Self(e.Ino)); err != nil {
		return err
	}
	_, err := session.Call(ctx, n.session, proto.WatchCall, proto.WatchRequest{Ino: e.Ino, Ctime: e.Ctime})
	return err
}

// List returns a directory's entries in order of name. Only their names, inode numbers
// and types are sure to be current.
func (n *Names) List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error) {
	entries, unknown, ok := n.cache.names.List(dir)
	if !ok {
		entries, err := n.fetchListing(ctx, dir, namecache.FullListing)
		n.walk.listed(entries, fromLeader)
		return entries, err
	}
	for _, name := range unknown {
		view, err := n.Lookup(ctx, catalog.Key{Dir: dir, Name: name})
		if err == nil {
			entries = append(entries, view.Entry)
		} else if !errors.Is(err, block.ErrNotFound) {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(a, b *catalog.Entry) int { return cmp.Compare(a.Name, b.Name) })
	n.walk.listed(entries, fromCache)
	return entries, nil
}

// fetchListing gets every page of a directory from the leader, and caches them.
func (n *Names) fetchListing(ctx context.Context, dir block.Ino, kind namecache.Listing) ([]*catalog.Entry, error) {
	if kind != namecache.PresentOnly { // that proves no name absent
		if _, err := n.creates.settle(ctx, catalog.Everything(dir)); err != nil {
			return nil, err
		}
	}
	fill := n.cache.begin(nil)
	var listing proto.NamesReply
	for req := (proto.ListRequest{Dir: dir, PresentOnly: kind == namecache.PresentOnly}); ; req.After = listing.Names[len(listing.Names)-1].Key.Name {
		page, err := session.Call(ctx, n.session, proto.ListCall, req)
		if err != nil {
			n.cache.finish(fill, nil)
			return nil, err
		}
		listing.Names = append(listing.Names, page.Names...)
		listing.Changing = append(listing.Changing, page.Changing...)
		if page.More {
			continue
		}
		if req.PresentOnly {
			n.cache.finish(fill, listing.Names)
		} else {
			n.cache.finishListing(fill, dir, listing)
		}
		return listing.Entries(), nil
	}
}

// runPrefetch lists the directories that a tree walk is expected to reach next, until
// the context ends.
func (n *Names) runPrefetch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.walk.ready:
			n.prefetch(ctx, n.walk.take())
		}
	}
}

// prefetch caches, in one call, those of some directories that fit in one page. It ignores
// a failure, which the walk itself will meet and report.
func (n *Names) prefetch(ctx context.Context, dirs []block.Ino) {
	// The leader would leave this node's deferred creates out of a listing.
	dirs = slices.DeleteFunc(dirs, func(dir block.Ino) bool { return n.creates.table.At(catalog.Everything(dir)) != nil })
	if len(dirs) == 0 {
		return
	}
	fills := make([]*namecache.Fill, len(dirs))
	for i := range dirs {
		fills[i] = n.cache.begin(nil)
	}
	pages, _ := session.Call(ctx, n.session, proto.ListEachCall, dirs)
	var entries []*catalog.Entry
	for i, dir := range dirs {
		if i >= len(pages) || pages[i].More {
			n.cache.finish(fills[i], nil)
			continue
		}
		n.cache.finishListing(fills[i], dir, pages[i])
		entries = append(entries, pages[i].Entries()...)
	}
	n.walk.prefetched(entries)
}

// Change applies an operation, and returns what is then at its first key.
func (n *Names) Change(ctx context.Context, op catalog.Op) (proto.View, error) {
	if op.SetAttr != nil {
		if view, ok := n.creates.setAttr(op.SetAttr); ok {
			return view, nil
		}
	}
	return n.change(ctx, proto.ChangeRequest{Op: op, OpID: n.ids.next()})
}

// ChangeOutsideKernel is Change for an operation that the kernel did not ask for, such
// as a command's. The kernel would keep the old names, so the leader revokes them from
// this node too.
func (n *Names) ChangeOutsideKernel(ctx context.Context, op catalog.Op) (proto.View, error) {
	return n.change(ctx, proto.ChangeRequest{Op: op, OpID: n.ids.next(), RevokeCaller: true})
}

// ResendCreate makes a file whose create was deferred, perhaps by an earlier run of the node.
// It does nothing if the leader has ever made that file.
func (n *Names) ResendCreate(ctx context.Context, create *catalog.Create) error {
	_, err := n.change(ctx, proto.ChangeRequest{Op: catalog.Op{Create: create}, OpID: create.DeferredID(), RevokeCaller: true})
	return err
}

func (n *Names) change(ctx context.Context, req proto.ChangeRequest) (proto.View, error) {
	req.Op.ListLinked(func(at catalog.Key) *catalog.Entry { // or else the leader would have to revoke them from this node
		view, _ := n.Peek(at)
		return view.Entry
	})
	keys := req.Op.Touches()
	used := keys
	if set := req.Op.SetAttr; set != nil && set.Mtime != nil { // a create in a directory would undo that
		used = append(slices.Clip(keys), catalog.Everything(set.Ino))
	}
	end, err := n.creates.beginChange(ctx, used...)
	if err != nil {
		return proto.View{}, err
	}
	defer end()
	view, _, err := callToChange(ctx, n.session, n.cache, proto.ChangeCall, req, req.OpID, keys)
	return view, err
}

// Sync makes every change so far survive a power cut. If the masters lose power meanwhile, and that
// undoes some of the node's changes, it fails with block.ErrIO. CheckUndone tells of an earlier cut.
func (n *Names) Sync(ctx context.Context) error {
	losses := n.cache.unsynced.countLosses()
	if err := n.creates.sendAll(ctx, n.creates.table.All()); err != nil {
		return err
	}
	if _, err := session.Call(ctx, n.session, proto.SyncCall, proto.None{}); err != nil {
		return err
	}
	if n.cache.unsynced.countLosses() != losses {
		return errUndone
	}
	return nil
}

// CheckUndone ends an fsync of a file or directory. It fails with block.ErrIO if a power cut has undone
// one of this node's changes to that: once, as after a failed write on a local disk, and always if it is gone.
func (n *Names) CheckUndone(ctx context.Context, file block.Ino) error {
	undone, told := n.cache.unsynced.tell(file)
	if !undone {
		return nil
	}
	if told {
		if _, err := n.Lookup(ctx, catalog.Self(file)); !errors.Is(err, block.ErrNotFound) {
			return err
		}
	}
	return errUndone
}

// NoteRewrite follows an open that has emptied a file. What was undone before that is no loss to its writer.
func (n *Names) NoteRewrite(file block.Ino) { n.cache.unsynced.tell(file) }
