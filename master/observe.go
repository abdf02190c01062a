package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/replacements"
	"github.com/blockfs/blockfs/master/sessions"
)

// observer runs before and after an operation that puts a version at a name: a publish, a
// link or a rename. Beforehand, it adds what the catalog must know about the nodes in order to keep a
// fallback or to pair a map output. Afterwards, it records the replacement, if there is one.
type observer struct {
	catalog      *catalog.Catalog
	sessions     *sessions.Table
	claims       *claims.Table
	locations    *locations.Table
	replacements *replacements.Table
}

// annotateLocked sets Observed in a transaction's operations. It copies them first, because
// a request from the leader's own node is shared with its sender.
func (o *observer) annotateLocked(txn *catalog.Txn) {
	for i := range txn.Ops {
		switch op := &txn.Ops[i]; {
		case op.Resolve != nil && op.Resolve.Publish:
			op.Resolve = new(*op.Resolve)
			op.Resolve.Observed = o.observePublishLocked(op.Resolve.Ino)
		case op.Rename != nil:
			op.Rename = new(*op.Rename)
			op.Rename.Observed = o.observeRenameLocked(op.Rename)
		case op.Link != nil:
			op.Link = new(*op.Link)
			op.Link.Observed = &catalog.Observed{Rewritten: o.rewrittenPartnerLocked(op.Link.At)}
		}
	}
}

func (o *observer) observePublishLocked(file block.Ino) *catalog.Observed {
	e := o.catalog.Get(catalog.Self(file))
	if e == nil || e.Pending == nil {
		return &catalog.Observed{}
	}
	seen := &catalog.Observed{Rewritten: o.rewrittenPartnerLocked(o.catalog.OutputName(e))}
	if _, hasFallback := o.catalog.FallbackOf(e.Ino); hasFallback || e.OnDisk() {
		seen.Holders, seen.Syncing = o.possibleHoldersLocked(e.Pending.Version), o.beingSyncedLocked(e)
	}
	return seen
}

func (o *observer) observeRenameLocked(op *catalog.Rename) *catalog.Observed {
	seen := &catalog.Observed{Rewritten: o.rewrittenPartnerLocked(op.To)}
	if moved, old := o.catalog.Get(op.From), o.catalog.Get(op.To); moved != nil && old != nil {
		seen.Holders, seen.Syncing = o.possibleHoldersLocked(moved.Version), o.beingSyncedLocked(old)
	}
	return seen
}

// possibleHoldersLocked lists a version's holders and, if it is short of replicas, the nodes
// that have not said what they have.
func (o *observer) possibleHoldersLocked(v block.Version) []block.NodeID {
	nodes := o.locations.Holders(v.ID)
	if v.ID == 0 || o.locations.CountReplicas(v.ID) >= v.Level.Replicas() {
		return nodes
	}
	for id := range o.catalog.Nodes() {
		if s := o.sessions.Get(id); s == nil || s.Reporting() && !o.locations.Holds(id, v.ID) {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

// beingSyncedLocked returns a file's version if an attempt to sync it is under way, or 0.
func (o *observer) beingSyncedLocked(e *catalog.Entry) block.VersionID {
	if r := o.replacementOfLocked(e); r != nil && r.Attempt() != nil && r.Attempt().Version.ID == e.Version.ID {
		return e.Version.ID
	}
	return 0
}

// rewrittenPartnerLocked returns the BytesID of the other file of a map output, if a writer has
// that file open to replace it, or else 0. A claim with a base does not count, since it may
// only be changing the file's level.
func (o *observer) rewrittenPartnerLocked(at catalog.Key) block.VersionID {
	_, name, ok := block.OutputOf(at.Name)
	if !ok {
		return 0
	}
	if partner := o.catalog.Get(catalog.Key{Dir: at.Dir, Name: name}); partner != nil {
		for _, c := range o.claims.OnFile(partner.Ino) {
			if c.Base == nil && c.Version != partner.Version.ID {
				return partner.BytesID
			}
		}
	}
	return 0
}

// noteReplacementLocked follows an operation that may have left a file with a fallback, and
// records which nodes have the file's new version.
func (o *observer) noteReplacementLocked(caller sessions.Caller, op *catalog.Op) {
	var e *catalog.Entry
	switch {
	case op.Resolve != nil && op.Resolve.Publish:
		e = o.catalog.Get(catalog.Self(op.Resolve.Ino))
	case op.Rename != nil:
		e = o.catalog.Get(op.Rename.To)
	}
	r := o.replacementOfLocked(e)
	if r == nil || r.Version() == e.Version.ID {
		return
	}
	var holders []*sessions.Session
	// The leader publishes for itself only when the writer has gone, perhaps in a power cut.
	// No copy can be trusted then.
	if op.Resolve == nil || caller != noCaller {
		for c := range o.locations.Of(e.Version.ID) {
			holders = append(holders, o.sessions.Get(c.Node))
		}
	}
	r.SetVersion(e.Version.ID, holders)
}

// replacementOfLocked returns the record of a file that has a fallback. It returns nil for a
// file that has none, and for a nil file.
func (o *observer) replacementOfLocked(e *catalog.Entry) *replacements.Replacement {
	if e == nil {
		return nil
	}
	f, ok := o.catalog.FallbackOf(e.Ino)
	if !ok {
		return nil
	}
	return o.replacements.Ensure(f.Entry.Version.ID, time.Now())
}
