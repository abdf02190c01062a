package catalog

import (
	"cmp"
	"errors"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// maxTarget is the longest target of a symlink, as in the kernel.
const maxTarget = 4095

var errUnknownOp = block.ErrInvalid.Errorf("unknown catalog operation")

// validate refuses a transaction that no catalog could accept, such as one with a
// value that no inode may have. The kernel and the nodes never make one, but a
// transaction that got into the journal would be replayed at every start.
func (txn *Txn) validate() error {
	if len(txn.Ops) == 0 || len(txn.Ops) > MaxOps {
		return block.ErrInvalid.Errorf("a transaction has 1 to %d operations, not %d", MaxOps, len(txn.Ops))
	}
	for i := range txn.Ops {
		if err := txn.Ops[i].validate(); err != nil {
			return err
		}
	}
	return nil
}

func (op *Op) validate() error {
	switch action := op.action().(type) {
	case nil:
		return errUnknownOp
	case *Create:
		err := cmp.Or(validateIno(action.Ino), validateType(action.Mode, action.Target))
		if given := action.Attributes; err == nil && given != nil {
			return cmp.Or(given.Level.Check(), given.Atomicity.check(), validateXattrs(given.Xattrs))
		}
		return err
	case *Prepare:
		if action.Diff != nil { // the rest is checked once the version has its checksums
			return action.Pending.Version.Level.Check()
		}
		return action.Pending.Version.Check()
	case *SetLevel:
		return action.Level.Check()
	case *SetAtomicity:
		return action.Atomicity.check()
	case *SetXattr:
		return validateXattrName(action.Name)
	}
	return nil
}

// validateIno refuses the top bit, which nodes use for the numbers that they make up
// for ranges of map outputs.
func validateIno(ino block.Ino) error {
	if ino == 0 || ino>>63 != 0 {
		return block.ErrInvalid.Errorf("%d is not a file's number", ino)
	}
	return nil
}

func validateType(mode uint32, target string) error {
	switch kind := mode & syscall.S_IFMT; {
	case kind != syscall.S_IFREG && kind != syscall.S_IFDIR && kind != syscall.S_IFLNK && !isSpecial(mode):
		return block.ErrInvalid.Errorf("mode %#o has no type of file", mode)
	case len(target) > maxTarget:
		return block.ErrNameTooLong.Errorf("a symlink's target can take at most %d bytes", maxTarget)
	}
	return nil
}

func (in *Inode) validate() error {
	err := cmp.Or(validateType(in.Mode, in.Target), in.Level.Check(), in.Atomicity.check(), in.Version.Check())
	if err == nil && in.Pending != nil {
		return in.Pending.Version.Check()
	}
	return err
}

// Check refuses a snapshot unless its entries are valid, and form the one tree that
// operations take for granted.
func (s *Snapshot) Check() error {
	entries := s.header.Entries
	errNoTree := block.ErrCorrupt.Errorf("the catalog's %d entries do not form a tree", entries)
	// Distinct inos and names also mean that the walk below reaches no entry twice.
	if s.indexed != entries || s.dirents.len() != entries || (s.header.History.Runs == 0) != (entries == 0) {
		return errNoTree
	}
	children := map[block.Ino]int{0: min(entries, 1)} // the root is the one child of directory 0
	reached := 0
	unfound := map[block.Ino]int{} // of each linked file, the further names that it counts less those reached
	var e Entry
	for dirs := []block.Ino{0}; len(dirs) > 0; dirs = dirs[1:] {
		before := reached
		for packed := range s.dirents.from(Key{Dir: dirs[0]}) {
			if err := packed.unpackTo(&e); errors.Is(err, errNoInode) {
				unfound[e.Ino]--
			} else if err = cmp.Or(err, validateIno(e.Ino), e.validate()); err != nil {
				return block.ErrCorrupt.Errorf("the catalog's entry %q is damaged: %v", e.Name, err)
			}
			if e.IsLinked() {
				unfound[e.Ino] += int(e.FurtherNames)
			}
			reached++
			if !e.fitsInTree() {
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
	for ino, count := range unfound {
		if count != 0 {
			return block.ErrCorrupt.Errorf("the link count of the catalog's file %d does not match its names", ino)
		}
	}
	return nil
}

func (e *Entry) fitsInTree() bool {
	if e.IsDir() && e.IsLinked() {
		return false
	}
	if e.Parent == 0 {
		return e.Name == "" && e.Ino == block.Root && e.IsDir()
	}
	return CheckName(e.Name) == nil && (e.IsDir() || e.Children == 0)
}
