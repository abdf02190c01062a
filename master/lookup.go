package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// lookup answers with what is at a key, as of all closes that have returned.
func (m *Master) lookup(s *session, req proto.LookupRequest) (proto.NamesReply, error) {
	e := m.catalog.Get(req.Key)
	if e != nil && m.mayBeClosed(e) {
		if err := m.awaitCloses(s, e.Ino, false); err != nil {
			return proto.NamesReply{}, err
		}
		asked := e.Ino
		if e = m.catalog.Get(req.Key); e != nil && e.Ino != asked { // another file has taken its name
			return m.lookup(s, req)
		}
	}
	if e != nil && e.Unborn && req.AwaitBirth {
		err := m.await(s, func() block.Ino {
			if e = m.catalog.Get(req.Key); e != nil && e.Unborn {
				return e.Ino
			}
			return 0
		})
		if err != nil {
			return proto.NamesReply{}, err
		}
		return m.lookup(s, req)
	}
	said := m.vouch(s, req.Key, e)
	if e != nil && e.Pending != nil { // its close was not the last, or has not returned
		said.Entry = new(*e)
		said.Entry.Pending = nil
	}
	return proto.NamesReply{Names: []proto.NameInfo{said}}, nil
}

// watch returns when an entry is no longer as the caller knows it, or after a while.
func (m *Master) watch(s *session, req proto.WatchRequest) (proto.None, error) {
	_ = m.await(s, func() block.Ino {
		if e := m.catalog.Get(catalog.Self(req.Ino)); e != nil && e.Ctime == req.Ctime {
			return req.Ino
		}
		return 0
	})
	return proto.None{}, nil
}

// list answers with one page of a directory.
func (m *Master) list(s *session, req proto.ListRequest) (proto.NamesReply, error) {
	switch dir := m.catalog.Get(catalog.Self(req.Dir)); {
	case dir == nil:
		return proto.NamesReply{}, block.ErrNotFound
	case !dir.IsDir():
		return proto.NamesReply{}, block.ErrNotDir
	}
	m.grant(s, req.Dir)
	var page proto.NamesReply
	weight := 0
	for e := range m.catalog.List(req.Dir, req.After) {
		page.More = weight > proto.MaxPageWeight
		if page.More {
			break
		}
		weight += e.Weight()
		page.Names = append(page.Names, m.factOf(e.Key(), e))
	}
	// A name that is being created is not listed yet, and must not be cached as absent.
	for key := range m.changing {
		if key.Dir == req.Dir && !key.IsSelf() && !key.IsEverything() {
			page.Changing = append(page.Changing, key.Name)
		}
	}
	return page, nil
}

// listEach gives the first pages of some directories, for as many as fit in one
// answer. One that cannot be listed has an empty page with more to come.
func (m *Master) listEach(s *session, dirs []block.Ino) (pages []proto.NamesReply, _ error) {
	weight := 0
	for _, dir := range dirs[:min(len(dirs), proto.MaxDirsPerCall)] {
		page, err := m.list(s, proto.ListRequest{Dir: dir})
		page.More = page.More || err != nil
		pages = append(pages, page)
		for _, said := range page.Names {
			weight += said.Entry.Weight()
		}
		if weight > proto.MaxPageWeight {
			break
		}
	}
	return pages, nil
}

// tell answers with what is at some keys, under lease where that is safe.
func (m *Master) tell(s *session, keys ...catalog.Key) proto.NamesReply {
	facts := make([]proto.NameInfo, len(keys))
	for i, key := range keys {
		facts[i] = m.vouch(s, key, m.catalog.Get(key))
	}
	return proto.NamesReply{Names: facts}
}

// vouch is tell for one key, and what is at it.
func (m *Master) vouch(s *session, key catalog.Key, e *catalog.Entry) proto.NameInfo {
	if e != nil {
		key = e.Key()
	}
	said := m.factOf(key, e)
	if said.Leased = said.Leased && s.epoch != 0; said.Leased {
		m.grant(s, key.Dir)
	}
	return said
}

// factOf describes what is at a key. That can be leased unless it is about to
// change.
func (m *Master) factOf(key catalog.Key, e *catalog.Entry) proto.NameInfo {
	f := proto.NameInfo{Key: key, Entry: e, Leased: !key.IsSelf() && m.changing[key] == 0 && m.changing[catalog.Everything(key.Dir)] == 0}
	if e != nil {
		f.Leased = f.Leased && !m.mayBeClosed(e) && m.changing[catalog.Self(e.Ino)] == 0
		f.Holders = m.holderIDs(e.Version.ID)
	}
	return f
}
