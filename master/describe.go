package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// describer tells nodes what is at names. It is the only part that grants leases.
type describer struct {
	catalog   *catalog.Catalog
	leases    *leases.Table
	claims    *claims.Table
	locations *locations.Table
}

// describeLocked answers with what is at some keys, under lease where that is safe.
func (d *describer) describeLocked(caller sessions.Caller, keys ...catalog.Key) proto.NamesReply {
	names := make([]proto.NameInfo, len(keys))
	for i, key := range keys {
		names[i] = d.describeEntryLocked(caller, key, d.catalog.Get(key))
	}
	return proto.NamesReply{Names: names}
}

// describeEntryLocked is describeLocked for one key, whose entry (or nil) has been read
// in this critical section.
func (d *describer) describeEntryLocked(caller sessions.Caller, key catalog.Key, e *catalog.Entry) proto.NameInfo {
	if e != nil {
		key = e.Key()
	}
	info := d.infoLocked(key, e)
	if info.Leased = info.Leased && caller.Check() == nil; info.Leased {
		d.grantLocked(caller, key.Dir)
	}
	return info
}

// pageLocked answers with one page of a directory, and grants a lease on the directory.
func (d *describer) pageLocked(caller sessions.Caller, dir block.Ino, after string) (page proto.NamesReply) {
	d.grantLocked(caller, dir)
	weight := 0
	for e := range d.catalog.List(dir, after) {
		page.More = weight > proto.MaxPageWeight
		if page.More {
			break
		}
		weight += e.Weight()
		page.Names = append(page.Names, d.infoLocked(e.Key(), e))
	}
	// A name that is being created is not listed yet, and must not be cached as absent.
	page.Changing = d.leases.ChangingIn(dir)
	return page
}

// infoLocked describes a name, and says whether it can be leased: not if it is changing,
// or its file may get new bytes without a revocation. It does not use the catalog, so it
// can run inside Catalog.List.
func (d *describer) infoLocked(key catalog.Key, e *catalog.Entry) proto.NameInfo {
	if e == nil {
		return proto.NameInfo{Key: key, Leased: !key.IsSelf() && d.leases.Stable(key, 0)}
	}
	return proto.NameInfo{
		Key: key, Entry: e, Holders: d.locations.Holders(e.Version.ID),
		Leased: d.leases.Stable(key, e.Ino) && !mayBeClosed(d.claims, e),
	}
}

func (d *describer) grantLocked(caller sessions.Caller, dir block.Ino) {
	if caller.MayCache() {
		d.leases.Grant(caller.Node.ID, dir)
	}
}
