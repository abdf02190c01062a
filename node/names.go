package node

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// Owner says whose a new entry is.
type Owner struct{ UID, GID uint32 }

// Make adds a directory, a symlink to target, or an empty file.
func (n *Node) Make(ctx context.Context, at catalog.Key, mode uint32, owner Owner, target string) (File, error) {
	create := n.creation(at, mode, owner)
	create.Target, create.Empty = target, true
	view, err := n.master.Change(ctx, catalog.Op{Create: create})
	if err != nil {
		return File{}, err
	}
	return n.fileOf(madeBy(create, view)), nil
}

func (n *Node) creation(at catalog.Key, mode uint32, owner Owner) *catalog.Create {
	return &catalog.Create{At: at, Ino: block.Ino(n.master.NewID()), Mode: mode, UID: owner.UID, GID: owner.GID}
}

// madeBy returns the view of a new entry, even if it has already lost its name.
func madeBy(create *catalog.Create, view master.View) master.View {
	if view.Entry != nil && view.Ino == create.Ino {
		return view
	}
	return master.View{Entry: create.Entry(time.Now().UnixNano())}
}

// Remove deletes an empty directory if dir is set, and else any other entry.
func (n *Node) Remove(ctx context.Context, at catalog.Key, dir bool) error {
	defer n.draftAt(at).noteRemoval()
	_, err := n.master.Change(ctx, catalog.Op{Remove: &catalog.Remove{At: at, Dir: dir}})
	return err
}

// Rename moves an entry. A block with no level of its own takes that of its new directory.
func (n *Node) Rename(ctx context.Context, rename catalog.Rename) error {
	if err := n.checkpointBeforeRename(ctx, rename); block.IgnoreNotFound(err) != nil {
		return err
	}
	if err := n.syncBeforeRename(ctx, rename); block.IgnoreNotFound(err) != nil {
		return err
	}
	defer n.draftAt(rename.To).noteRemoval()
	view, err := n.master.Change(ctx, catalog.Op{Rename: &rename})
	if n.noteChange(view); err != nil || rename.From.Dir == rename.To.Dir {
		return err
	}
	n.inherit(rename.To)
	if rename.Exchange {
		n.inherit(rename.From)
	}
	return nil
}

// SetAttr changes an entry's mode, owner or times.
func (n *Node) SetAttr(ctx context.Context, set catalog.SetAttr) error {
	if d := n.draftOf(set.Ino); d != nil && set.Mtime != nil {
		if err := d.setModified(*set.Mtime); err != nil {
			return err
		}
	}
	return n.changeFile(ctx, set.Ino, catalog.Op{SetAttr: &set})
}

// SetXattr sets or removes one of the user's own attributes.
func (n *Node) SetXattr(ctx context.Context, set catalog.SetXattr) error {
	return n.changeFile(ctx, set.Ino, catalog.Op{SetXattr: &set})
}
