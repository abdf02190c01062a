package master

import (
	"time"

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
	reserver  *reserver

	lastOrder uint64 // of proto.NameInfo; term.mu guards it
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
// in this critical section. It leases neither a name that is changing, nor what may change
// without a revocation: a file that may get new bytes, or a name that another node has reserved.
// It does not use the catalog, so it can run inside Catalog.List.
func (d *describer) describeEntryLocked(caller sessions.Caller, key catalog.Key, e *catalog.Entry) proto.NameInfo {
	if e == nil {
		leased := mayLease(caller) && !key.IsSelf() && d.leases.Stable(key, 0) && !d.reserver.hidesLocked(caller, key)
		if leased {
			d.leases.GrantAbsent(caller.Node.ID, key)
		}
		return proto.NameInfo{Key: key, Leased: leased}
	}
	info := proto.NameInfo{Key: e.Key(), Entry: e, Holders: d.locations.Holders(e.Version.ID)}
	if !mayLease(caller) || mayBeStale(d.claims, e, caller) {
		return info
	}
	parts := d.leases.Leasable(e, caller.CallEpoch, time.Now())
	if info.Leased = parts != 0; info.Leased {
		d.leases.Grant(caller.Node.ID, info.Key, parts)
	}
	if e.IsDir() {
		d.lastOrder++
		info.Busy, info.Order = info.Leased && parts&leases.Times == 0, d.lastOrder
	}
	return info
}

// pageLocked answers with one page of a directory, under lease where that is safe.
func (d *describer) pageLocked(caller sessions.Caller, req proto.ListRequest) (page proto.NamesReply) {
	weight := 0
	for e := range d.catalog.List(req.Dir, req.After) {
		page.More = weight > proto.MaxPageWeight
		if page.More {
			break
		}
		weight += e.Weight()
		page.Names = append(page.Names, d.describeEntryLocked(caller, e.Key(), e))
	}
	if mayLease(caller) && !req.PresentOnly {
		d.leases.GrantListing(caller.Node.ID, req.Dir)
		// A name that is being created is not listed yet, and must not be cached as absent.
		page.Changing = d.leases.ChangingIn(req.Dir)
	}
	return page
}

// leaseNewDirLocked leases the listing of a directory that a change is about to make, and
// returns that directory, or 0. Nobody else knows of it yet, so it is sure to be empty.
func (d *describer) leaseNewDirLocked(caller sessions.Caller, ch *change) block.Ino {
	if ch.txn == nil || !mayLease(caller) {
		return 0
	}
	create := ch.txn.Ops[0].Create
	if create == nil || !create.MakesDir() || d.catalog.Applied(ch.txn.ID) || d.catalog.Get(catalog.Self(create.Ino)) != nil {
		return 0
	}
	d.leases.GrantListing(caller.Node.ID, create.Ino)
	ch.files = append(ch.files, create.Ino) // so that the lease ends if the change fails
	return create.Ino
}

// leaseDeferredLocked leases the name of a deferred create, which its node's kernel has already.
func (d *describer) leaseDeferredLocked(caller sessions.Caller, create *catalog.Create) {
	if create.Deferred {
		d.leases.Grant(caller.Node.ID, create.At, leases.Name)
	}
}

func mayLease(caller sessions.Caller) bool { return caller.MayCache() && caller.Check() == nil }
