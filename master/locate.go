package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
	"github.com/blockfs/blockfs/master/swarms"
)

// locator tells readers where to get versions from.
type locator struct {
	*term
	sessions  *sessions.Table
	locations *locations.Table
	swarms    *swarms.Table
	cleaner   *cleaner
	syncWaits *syncWaiter
}

// locate lists the copies of some versions. It leaves out a version that is gone for good,
// and gives an empty list for one whose holders are away.
func (l *locator) locate(caller sessions.Caller, ids []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	found := make(map[block.VersionID][]proto.Location, len(ids))
	for _, id := range ids {
		if err := l.syncWaits.beforeRead(caller, id); err != nil {
			return nil, err
		}
		copies := l.copiesOf(id)
		if e := l.catalog.FileOf(id); e != nil && len(copies) == 0 {
			// Its holder may not have reported yet. Or it was in memory only, and must be removed.
			if err := l.awaitStage(caller, l.tookOver); err != nil {
				return nil, err
			}
			l.cleaner.clean(e.Ino)
			copies = l.copiesOf(id)
		}
		if l.catalog.Has(id) {
			found[id] = copies
		}
	}
	return found, nil
}

func (l *locator) copiesOf(id block.VersionID) (copies []proto.Location) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.locations.Of(id) {
		copies = append(copies, proto.Location{Node: l.sessions.Get(c.Node).Node, Tiers: c.Tiers, Role: c.Role})
	}
	return copies
}

// versions describes, in order, as many of some versions as fit in a reply. One that is
// not published gets the zero value.
func (l *locator) versions(_ sessions.Caller, ids []block.VersionID) (page []proto.PublishedVersion, _ error) {
	for weight := 0; len(page) < len(ids) && weight < proto.MaxPageWeight; {
		var found proto.PublishedVersion
		if e := published(l.catalog, ids[len(page)]); e != nil {
			found = proto.PublishedVersion{Version: e.Version, Path: l.catalog.Path(e)}
			weight += e.Weight() + len(found.Path)
		}
		page = append(page, found)
	}
	return page, nil
}

// joinSwarm returns the node that the caller should fetch a version from, or nil if any
// holder will do.
func (l *locator) joinSwarm(caller sessions.Caller, id block.VersionID) (upstream *block.Node, _ error) {
	var holders []swarms.Holder
	l.mu.Lock()
	for c := range l.locations.Of(id) {
		holders = append(holders, swarms.Holder{Session: l.sessions.Get(c.Node), Role: c.Role})
	}
	l.mu.Unlock()
	if node, chosen := l.swarms.Join(caller, id, holders); chosen {
		upstream = &node
	}
	return upstream, nil
}

func (l *locator) leaveSwarm(caller sessions.Caller, id block.VersionID) (proto.None, error) {
	l.swarms.Leave(caller.Session, id)
	return proto.None{}, nil
}
