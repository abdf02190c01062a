package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// lookup answers with what is at a key, as of all closes that have returned.
func (m *Master) lookup(s *session, req lookup) (answer, error) {
	e := m.catalog.Get(req.Key)
	if e != nil && m.mayBeClosed(e) {
		if err := m.awaitCloses(s, e.Ino, false); err != nil {
			return answer{}, err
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
			return answer{}, err
		}
		return m.lookup(s, req)
	}
	said := m.vouch(s, req.Key, e)
	if e != nil && e.Pending != nil { // its close was not the last, or has not returned
		said.Entry = new(*e)
		said.Entry.Pending = nil
	}
	return answer{Facts: []fact{said}}, nil
}

// watch returns when an entry is no longer as the caller knows it, or after a while.
func (m *Master) watch(s *session, req watching) (none, error) {
	_ = m.await(s, func() block.Ino {
		if e := m.catalog.Get(catalog.Self(req.Ino)); e != nil && e.Ctime == req.Ctime {
			return req.Ino
		}
		return 0
	})
	return none{}, nil
}

// list answers with one page of a directory.
func (m *Master) list(s *session, req listing) (answer, error) {
	switch dir := m.catalog.Get(catalog.Self(req.Dir)); {
	case dir == nil:
		return answer{}, block.ErrNotFound
	case !dir.IsDir():
		return answer{}, block.ErrNotDir
	}
	m.grant(s, req.Dir)
	var page answer
	weight := 0
	for e := range m.catalog.List(req.Dir, req.After) {
		page.More = weight > maxPageWeight
		if page.More {
			break
		}
		weight += e.Weight()
		page.Facts = append(page.Facts, m.factOf(e.Key(), e))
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
func (m *Master) listEach(s *session, dirs []block.Ino) (pages []answer, _ error) {
	weight := 0
	for _, dir := range dirs[:min(len(dirs), dirsPerCall)] {
		page, err := m.list(s, listing{Dir: dir})
		page.More = page.More || err != nil
		pages = append(pages, page)
		for _, said := range page.Facts {
			weight += said.Entry.Weight()
		}
		if weight > maxPageWeight {
			break
		}
	}
	return pages, nil
}

// tell answers with what is at some keys, under lease where that is safe.
func (m *Master) tell(s *session, keys ...catalog.Key) answer {
	facts := make([]fact, len(keys))
	for i, key := range keys {
		facts[i] = m.vouch(s, key, m.catalog.Get(key))
	}
	return answer{Facts: facts}
}

// vouch is tell for one key, and what is at it.
func (m *Master) vouch(s *session, key catalog.Key, e *catalog.Entry) fact {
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
func (m *Master) factOf(key catalog.Key, e *catalog.Entry) fact {
	f := fact{Key: key, Entry: e, Leased: !key.IsSelf() && m.changing[key] == 0 && m.changing[catalog.Everything(key.Dir)] == 0}
	if e != nil {
		f.Leased = f.Leased && !m.mayBeClosed(e) && m.changing[catalog.Self(e.Ino)] == 0
		f.Holders = m.holderIDs(e.Version.ID)
	}
	return f
}
