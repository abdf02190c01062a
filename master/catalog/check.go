package catalog

import (
	"cmp"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// maxTarget is the longest target of a symlink, as in the kernel.
const maxTarget = 4095

// Check refuses an operation with values that no entry may have. The kernel and
// the nodes never make one, but an operation is replayed for ever.
func (op *Op) Check() error {
	switch change := op.change().(type) {
	case *Create:
		if like := change.Like; like != nil {
			return cmp.Or(change.Entry(0).check(), like.check(), checkXattrs(like.Xattrs))
		}
		return change.Entry(0).check()
	case *Prepare:
		if change.Diff == nil { // or else it is checked once it has its checksums
			return change.Pending.Version.Check()
		}
	case *SetLevel:
		return change.Level.Check()
	case *SetXattr:
		return checkXattrName(change.Name)
	}
	return nil
}

func checkXattrName(name string) error {
	if len(name) > MaxName {
		return block.ErrNameTooLong.Errorf("an attribute's name can take at most %d bytes", MaxName)
	}
	return nil
}

func (e *Entry) check() error {
	switch {
	case e.Ino == 0 || e.Ino>>63 != 0:
		return block.ErrInvalid.Errorf("%d is not a file's number", e.Ino)
	case !e.IsFile() && !e.IsDir() && e.Mode&syscall.S_IFMT != syscall.S_IFLNK:
		return block.ErrInvalid.Errorf("mode %#o is not that of a file, directory or symlink", e.Mode)
	case len(e.Target) > maxTarget:
		return block.ErrNameTooLong.Errorf("a symlink's target can take at most %d bytes", maxTarget)
	case e.Pending != nil:
		return cmp.Or(e.Level.Check(), e.Version.Check(), e.Pending.Version.Check())
	}
	return cmp.Or(e.Level.Check(), e.Version.Check())
}

// Check refuses a snapshot unless its entries form the one tree that operations
// take for granted.
func (s *Snapshot) Check() error {
	entries := s.header.Entries
	errNoTree := block.ErrCorrupt.Errorf("the catalog's %d entries do not form a tree", entries)
	// Distinct inos and names also mean that no entry is reached twice.
	if s.inodes != entries || s.names.Len() != entries || (s.header.Runs == 0) != (entries == 0) {
		return errNoTree
	}
	// The root is the one child of directory 0.
	children := map[block.Ino]int{0: min(entries, 1)}
	reached := 0
	var e Entry
	for dirs := []block.Ino{0}; len(dirs) > 0; dirs = dirs[1:] {
		before := reached
		for r := range recordsFrom(s.names, Key{Dir: dirs[0]}) {
			r.unpackTo(&e)
			if err := e.check(); err != nil {
				return block.ErrCorrupt.Errorf("the catalog's entry %q is damaged: %v", e.Name, err)
			}
			reached++
			if !e.fitsItsPlace() {
				return errNoTree
			}
			if e.IsDir() {
				dirs, children[e.Ino] = append(dirs, e.Ino), int(e.Children)
			}
		}
		if reached-before != children[dirs[0]] {
			return errNoTree
		}
	}
	if reached != entries {
		return errNoTree
	}
	return nil
}

func (e *Entry) fitsItsPlace() bool {
	if e.Parent == 0 {
		return e.Name == "" && e.Ino == block.Root && e.IsDir()
	}
	return CheckName(e.Name) == nil && (e.IsDir() || e.Children == 0)
}
