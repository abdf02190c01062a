package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
)

// reader answers the calls that read the catalog.
type reader struct {
	*term
	claims       *claims.Table
	waiters      fileWaiters
	describer    *describer
	drafts       *draftChecker
	reserver     *reserver
	reservations *reservations.Table
}

// lookupStep is what a lookup must do next.
type lookupStep uint8

const (
	lookupDone     lookupStep = iota
	lookupCloses              // wait for the file's last closes to be published
	lookupFirstPut            // wait for the file's first put to end
	lookupReserved            // recall another node's reservation on the name
)

// lookup answers with what is at a key, as of all the closes that have returned.
func (r *reader) lookup(caller sessions.Caller, req proto.LookupRequest) (proto.NamesReply, error) {
	var checked block.Ino // the file whose closes have been waited for; another may have its name by now
	for {
		info, reservation, next := r.tryLookup(caller, req, checked)
		var err error
		switch next {
		case lookupDone:
			return proto.NamesReply{Names: []proto.NameInfo{info}, Reservation: reservation}, nil
		case lookupReserved:
			err = r.reserver.reveal(caller, req.Key)
		case lookupCloses:
			checked, err = info.Entry.Ino, r.drafts.awaitLatest(caller, info.Entry)
		case lookupFirstPut:
			checked, err = 0, r.awaitFirstPut(caller, req.Key)
		}
		if err != nil {
			return proto.NamesReply{}, err
		}
	}
}

// tryLookup returns a lookup's answer, or else the entry that it must first wait for.
func (r *reader) tryLookup(caller sessions.Caller, req proto.LookupRequest, checked block.Ino) (proto.NameInfo, *proto.Reservation, lookupStep) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.catalog.Get(req.Key)
	switch {
	case e == nil && r.reserver.hidesLocked(caller, req.Key):
		return proto.NameInfo{}, nil, lookupReserved
	case e != nil && e.Ino != checked && mayBeStale(r.claims, e, caller):
		return proto.NameInfo{Entry: e}, nil, lookupCloses
	case e != nil && e.FirstPut && req.AwaitFirstPut:
		return proto.NameInfo{Entry: e}, nil, lookupFirstPut
	}
	info := r.describer.describeEntryLocked(caller, req.Key, e)
	if e != nil && e.Pending != nil { // its close was not the last, or has not returned yet
		info.Entry = new(*e)
		info.Entry.Pending = nil
	}
	if e == nil && req.Reserve && info.Leased {
		return info, r.reserver.grantLocked(caller, catalog.Everything(req.Key.Dir), req.Key), lookupDone
	}
	return info, nil, lookupDone
}

func (r *reader) awaitFirstPut(caller sessions.Caller, key catalog.Key) error {
	return r.await(caller, proto.PollWait, func() <-chan struct{} {
		if e := r.catalog.Get(key); e != nil && e.FirstPut {
			return r.waiters.next(e.Ino)
		}
		return nil
	})
}

// checkSynced is lookup for a file that is about to be opened. It fails if a node has
// synced newer bytes of the file that are out of reach.
func (r *reader) checkSynced(caller sessions.Caller, file block.Ino) (proto.NamesReply, error) {
	if err := r.drafts.checkSynced(caller, file); err != nil {
		return proto.NamesReply{}, err
	}
	return r.lookup(caller, proto.LookupRequest{Key: catalog.Self(file)})
}

// watch returns when an entry is no longer as the caller knows it, or after a while.
// The caller looks the entry up in either case, so watch never fails.
func (r *reader) watch(caller sessions.Caller, req proto.WatchRequest) (proto.None, error) {
	_ = r.await(caller, proto.PollWait, func() <-chan struct{} {
		if e := r.catalog.Get(catalog.Self(req.Ino)); e != nil && e.Ctime == req.Ctime {
			return r.waiters.next(req.Ino)
		}
		return nil
	})
	return proto.None{}, nil
}

// list answers with one page of a directory.
func (r *reader) list(caller sessions.Caller, req proto.ListRequest) (proto.NamesReply, error) {
	if !req.PresentOnly {
		if err := r.reserver.reveal(caller, catalog.Everything(req.Dir)); err != nil {
			return proto.NamesReply{}, err
		}
	}
	return r.page(caller, req)
}

// page is list without the recall. Names that other nodes have reserved count as changing.
func (r *reader) page(caller sessions.Caller, req proto.ListRequest) (proto.NamesReply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := caller.Check(); err != nil {
		return proto.NamesReply{}, err
	}
	switch dir := r.catalog.Get(catalog.Self(req.Dir)); {
	case dir == nil:
		return proto.NamesReply{}, block.ErrNotFound
	case !dir.IsDir():
		return proto.NamesReply{}, block.ErrNotDir
	case !req.PresentOnly && r.reservations.WholeOf(req.Dir, caller.Node.ID):
		return proto.NamesReply{}, block.ErrBusy
	}
	page := r.describer.pageLocked(caller, req)
	if !req.PresentOnly {
		page.Changing = append(page.Changing, r.reservations.NamesIn(req.Dir, caller.Node.ID)...)
	}
	return page, nil
}

// listEach answers with the first pages of as many of some directories as fit in a reply.
// A directory that cannot be listed gets an empty page that has More set.
func (r *reader) listEach(caller sessions.Caller, dirs []block.Ino) (pages []proto.NamesReply, _ error) {
	dirs = dirs[:min(len(dirs), proto.MaxDirsPerCall)]
	names := make([]catalog.Key, len(dirs))
	for i, dir := range dirs {
		names[i] = catalog.Everything(dir)
	}
	if err := r.reserver.reveal(caller, names...); err != nil {
		return nil, err
	}
	weight := 0
	for _, dir := range dirs {
		page, err := r.page(caller, proto.ListRequest{Dir: dir})
		page.More = page.More || err != nil
		pages = append(pages, page)
		for _, name := range page.Names {
			weight += name.Entry.Weight()
		}
		if weight > proto.MaxPageWeight {
			break
		}
	}
	return pages, nil
}
