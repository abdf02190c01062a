package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// The master removes the name of a first put when its node counts as dead, so that
// readers stop waiting. If the node had only paused, it makes the name again.

// revive claims a first put anew, along with its name. It needs d.mu.
func (d *draft) revive(claim master.Claim) (master.View, master.Advice, error) {
	e := new(*d.entry.Load())
	e.Level, e.OwnLevel, e.Pending = d.level, e.OwnLevel || d.ownLevel, nil
	create := catalog.Recreate(e)
	view, advice, err := d.node.master.Claim(d.node.tasks.Context(), claim, create)
	if errors.Is(err, block.ErrExists) || errors.Is(err, block.ErrNotFound) {
		err = block.ErrClaimLost.Errorf("its name was taken, or its directory removed, while this node was cut off")
	}
	return madeBy(create, view), advice, err
}

func (d *draft) isFirstPut() bool { return d != nil && d.put && d.entry.Load().Unborn }

// changeFile applies an operation to a file that may be a first put of this node's.
func (n *Node) changeFile(ctx context.Context, file block.Ino, op catalog.Op) error {
	view, err := n.master.Change(ctx, op)
	if d := n.draftOf(file); errors.Is(err, block.ErrNotFound) && d.isFirstPut() && d.regainName() {
		view, err = n.master.Change(ctx, op)
	}
	n.noteChange(view)
	return err
}

func (d *draft) regainName() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended || d.orphan || d.pending != nil {
		return false
	}
	d.spent = true
	return d.renewClaim() == nil
}

// noteChange keeps a first put's name and attributes up to date, for revive.
func (n *Node) noteChange(view master.View) {
	if view.Entry == nil || !view.Unborn {
		return
	}
	if d := n.draftOf(view.Ino); d != nil {
		if before := d.entry.Load(); before.Unborn {
			d.entry.CompareAndSwap(before, view.Entry)
		}
	}
}
