package files

import (
	"cmp"
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// Make adds a directory, a symlink to target, or an empty file.
func (n *Names) Make(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, target string) (vfs.File, error) {
	create := vfs.Creation(at, block.Ino(n.newID()), mode, owner)
	create.Target = target
	return n.make(ctx, create)
}

// MakeSpecial adds a FIFO, a socket, or a device node with the number rdev.
func (n *Names) MakeSpecial(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, rdev uint32) (vfs.File, error) {
	create := vfs.Creation(at, block.Ino(n.newID()), mode, owner)
	create.Rdev = rdev
	return n.make(ctx, create)
}

func (n *Names) make(ctx context.Context, create *catalog.Create) (vfs.File, error) {
	create.Empty = true
	view, err := n.catalog.Change(ctx, catalog.Op{Create: create})
	if err != nil {
		return vfs.File{}, err
	}
	return n.drafts.Overlay(vfs.Created(create, view)), nil
}

// Link gives a file a further name.
func (n *Names) Link(ctx context.Context, file block.Ino, at catalog.Key) error {
	return n.changeFile(ctx, file, catalog.Op{Link: &catalog.Link{Ino: file, At: at}})
}

// Remove deletes an empty directory if dir is set, and else any other entry.
func (n *Names) Remove(ctx context.Context, at catalog.Key, dir bool) error {
	if removed, cached := n.catalog.Peek(at); cached {
		defer n.drafts.MayBeRemoved(removed.Ino)
	}
	_, err := n.catalog.Change(ctx, catalog.Op{Remove: &catalog.Remove{At: at, Dir: dir}})
	return err
}

// Rename moves an entry. A block with no level of its own takes that of its new directory,
// unless it is linked.
func (n *Names) Rename(ctx context.Context, rename catalog.Rename) error {
	if err := n.drafts.CheckpointBeforeRename(ctx, rename); err != nil {
		return err
	}
	if err := block.IgnoreNotFound(n.syncBeforeRename(ctx, rename)); err != nil {
		return err
	}
	if replaced, cached := n.catalog.Peek(rename.To); cached {
		defer n.drafts.MayBeRemoved(replaced.Ino)
	}
	view, err := n.catalog.Change(ctx, catalog.Op{Rename: &rename})
	n.drafts.NoteChange(view)
	if err != nil || rename.From.Dir == rename.To.Dir {
		return err
	}
	n.levels.inherit(rename.To)
	if rename.Exchange {
		n.levels.inherit(rename.From)
	}
	return nil
}

// syncBeforeRename keeps a block that is not synced from taking the place of one that is. Nor
// may it take the place of any on disk if either is linked, since the catalog then keeps no fallback.
func (n *Names) syncBeforeRename(ctx context.Context, rename catalog.Rename) error {
	replaced, err := n.catalog.Lookup(ctx, rename.To)
	if err != nil || !replaced.Synced && !replaced.OnDisk() || rename.NoReplace || rename.Exchange {
		return err
	}
	moved, err := n.catalog.Lookup(ctx, rename.From)
	if err != nil || moved.Synced || moved.Ino == replaced.Ino {
		return err
	}
	if !replaced.Synced && !replaced.IsLinked() && !moved.IsLinked() {
		return nil
	}
	return n.publisher.SyncFile(ctx, moved.Entry)
}

// SetAttr changes an entry's mode, owner or times.
func (n *Names) SetAttr(ctx context.Context, set catalog.SetAttr) error {
	if set.Mtime != nil {
		if err := n.drafts.SetModified(set.Ino, *set.Mtime); err != nil {
			return err
		}
	}
	return n.changeFile(ctx, set.Ino, catalog.Op{SetAttr: &set})
}

// changeFile applies an operation to a file that may be a first put of this node's.
func (n *Names) changeFile(ctx context.Context, file block.Ino, op catalog.Op) error {
	view, err := n.catalog.Change(ctx, op)
	if errors.Is(err, block.ErrNotFound) && n.drafts.Recreate(file) {
		view, err = n.catalog.Change(ctx, op)
	}
	n.drafts.NoteChange(view)
	return err
}

// SyncDir makes every change to the catalog so far survive a power cut.
func (n *Names) SyncDir(ctx context.Context, dir block.Ino) error {
	return n.endSync(ctx, dir, n.catalog.Sync(ctx))
}

// endSync returns the result of an fsync, unless that comes too late for a change to its file. That error
// goes first, since it may not be given again.
func (n *Names) endSync(ctx context.Context, file block.Ino, result error) error {
	return cmp.Or(n.catalog.CheckUndone(ctx, file), result)
}
