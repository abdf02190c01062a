package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// pinner orders holders to pin and unpin their copies, until their reports agree with the
// catalog. A pin on a directory covers a tree of any size, so a worker reviews those.
type pinner struct {
	*term
	locations *locations.Table

	// These are guarded by mu.
	trees    map[block.Ino]struct{} // directories that are yet to be reviewed; nil unless the worker runs
	progress chan struct{}          // closed by wakeLocked; nil unless a call waits
}

// reviewLocked brings the pin orders for one version up to date.
func (p *pinner) reviewLocked(id block.VersionID) {
	wanted := false
	if p.catalog.HasPins() {
		e := p.catalog.FileOf(id)
		if e == nil {
			return
		}
		wanted = p.catalog.Pinned(e.Ino)
	}
	if !p.locations.ReviewPin(id, wanted) {
		return
	}
	if e := p.catalog.FileOf(id); e != nil {
		p.locations.OrderPin(block.Pin{Version: id, Level: e.Level, Pinned: wanted})
	}
}

// reviewAfterLocked reviews the versions that an operation may have pinned or unpinned, or
// moved or linked into or out of a pinned directory.
func (p *pinner) reviewAfterLocked(op *catalog.Op) {
	if linked := op.Linked(); len(linked) > 0 && p.catalog.HasPins() {
		for _, file := range linked {
			p.reviewAtLocked(catalog.Self(file))
		}
	}
	switch {
	case op.SetPin != nil:
		p.reviewAtLocked(catalog.Self(op.SetPin.Ino))
	case op.Rename != nil && op.Rename.From.Dir != op.Rename.To.Dir && (p.catalog.HasPins() || p.trees != nil):
		p.reviewAtLocked(op.Rename.To)
		p.reviewAtLocked(op.Rename.From) // an exchange has put a file there
	case op.Resolve != nil && p.catalog.HasPins():
		p.reviewAtLocked(catalog.Self(op.Resolve.Ino))
	}
}

func (p *pinner) reviewAtLocked(key catalog.Key) {
	switch e := p.catalog.Get(key); {
	case e == nil:
	case !e.IsDir():
		p.reviewLocked(e.Version.ID)
		p.wakeLocked()
	case p.trees == nil:
		p.trees = map[block.Ino]struct{}{e.Ino: {}}
		p.spawn(p.reviewTrees)
	default:
		p.trees[e.Ino] = struct{}{}
	}
}

// reviewTrees is the worker. It takes mu for one version at a time.
func (p *pinner) reviewTrees() {
	for dirs := p.takeTrees(); len(dirs) > 0; dirs = p.takeTrees() {
		for dir := range dirs {
			for e := range p.catalog.Under(dir) {
				if p.over() {
					return
				}
				p.mu.Lock()
				p.reviewLocked(e.Version.ID)
				p.mu.Unlock()
			}
		}
	}
}

// takeTrees returns the directories to review next. If there are none, the worker must return.
func (p *pinner) takeTrees() map[block.Ino]struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	dirs := p.trees
	if len(dirs) > 0 {
		p.trees = map[block.Ino]struct{}{}
	} else {
		p.trees = nil
		p.wakeLocked()
	}
	return dirs
}

// wakeLocked has awaitPins look again. It follows whatever may have ended a pin order.
func (p *pinner) wakeLocked() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

// awaitPins returns once every node has carried out its pin orders.
func (p *pinner) awaitPins(caller sessions.Caller, _ proto.None) (proto.None, error) {
	return proto.None{}, p.await(caller, proto.PollWait, func() <-chan struct{} {
		if p.trees == nil && p.locations.PinOrders() == 0 {
			return nil
		}
		if p.progress == nil {
			p.progress = make(chan struct{})
		}
		return p.progress
	})
}
