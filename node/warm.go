package node

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
)

// slowestWarmRate, in bytes a second, bounds the wait for a node that is alive but stuck.
const slowestWarmRate = 1 << 20

var warmCall = wire.Method[master.View, struct{}]{Name: "node.warm"}

// Warm leaves a copy of the handle's version on this node, or on every live one.
// If it is interrupted, the copying goes on.
func (h *Handle) Warm(ctx context.Context, everywhere bool) error {
	n := h.node
	entry, err := h.whole()
	if err != nil {
		return err
	}
	view := master.View{Entry: entry}
	done := make(chan struct{})
	var failure error
	n.spawn(func() {
		defer close(done)
		if !everywhere {
			_, failure = n.warm(view)
			return
		}
		_, failure = askAll(n.life, n, warmCall, n.timeout+time.Duration(entry.Version.Size/slowestWarmRate)*time.Second, view)
	})
	if err := await(ctx, done); err != nil {
		return err
	}
	return failure
}

func (n *Node) warm(view master.View) (none struct{}, err error) {
	if err := n.awaitReady(); err != nil {
		return none, err
	}
	version, rdd := view.Version, block.RDDOf(view.Parent, view.Name)
	if local := n.openLocal(version, rdd, false); local != nil {
		local.close()
	} else if version.Size > 0 {
		f := n.joinFetch(version, rdd, nil)
		defer f.leave()
		if err = f.fetchAll(n.life); err == nil && !f.complete() {
			err = block.ErrNoSpace.Errorf("no room for a cached copy")
		}
	}
	n.master.Report()
	return none, err
}
