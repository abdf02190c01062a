package catalog

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// FilesOnlyIn lists the directories that the transaction touches only by adding or removing
// names that are not directories. Of their entries, only Mtime, Ctime and Children can change.
func (txn *Txn) FilesOnlyIn() (dirs []block.Ino) {
	for i := range txn.Ops {
		if op := &txn.Ops[i]; op.isOnFileNames() {
			for _, key := range op.Touches() {
				if key.IsSelf() && !op.Linked().Has(key.Dir) && !slices.Contains(dirs, key.Dir) {
					dirs = append(dirs, key.Dir)
				}
			}
		}
	}
	for i := range txn.Ops {
		if op := &txn.Ops[i]; len(dirs) > 0 && !op.isOnFileNames() {
			keys := op.Touches()
			dirs = slices.DeleteFunc(dirs, func(dir block.Ino) bool { return slices.Contains(keys, Self(dir)) })
		}
	}
	return dirs
}

func (op *Op) isOnFileNames() bool {
	return op.Create != nil && !op.Create.MakesDir() || op.Link != nil || op.Remove != nil && !op.Remove.Dir ||
		op.Rename != nil && op.Rename.NotDir || op.RemoveGroup != nil
}
