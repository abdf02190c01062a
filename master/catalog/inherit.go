package catalog

import "github.com/blockfs/blockfs/internal/block"

// Nearest climbs from an inode to the root, and returns the first entry that passes
// a test, or nil if none does. It calls get for each entry, so that a node can use it
// on its cache.
func Nearest(ino block.Ino, test func(*Entry) bool, get func(Key) (*Entry, error)) (*Entry, error) {
	for ino != 0 {
		e, err := get(Self(ino))
		if err != nil || test(e) {
			return e, err
		}
		ino = e.Parent
	}
	return nil, nil
}

// HasOwnLevel is a test for Nearest.
func HasOwnLevel(e *Entry) bool { return e.OwnLevel }

// HasOwnTTL is a test for Nearest.
func HasOwnTTL(e *Entry) bool { return e.OwnTTL }

// IsPinned is a test for Nearest.
func IsPinned(e *Entry) bool { return e.Pinned }

// InheritedLevel returns the level of a new block in a directory.
func InheritedLevel(dir block.Ino, get func(Key) (*Entry, error)) (block.Level, error) {
	e, err := Nearest(dir, HasOwnLevel, get)
	if e == nil {
		return block.DefaultLevel, err
	}
	return e.Level, err
}

// inheritTTL gives a file the time to live of its directory, unless it has its own.
func inheritTTL(e *Entry, get func(Key) (*Entry, error)) error {
	if !e.IsFile() || e.OwnTTL {
		return nil
	}
	dir, err := Nearest(e.Parent, HasOwnTTL, get)
	if e.TTL = nil; dir != nil {
		e.TTL = dir.TTL
	}
	return err
}

func (t tree) inheritTTL(e *Entry) {
	_ = inheritTTL(e, t.find) // it fails only for a directory that is gone, which passes nothing on
}

func (t tree) nearest(ino block.Ino, test func(*Entry) bool) *Entry {
	e, _ := Nearest(ino, test, t.find) // it fails only for an inode that is gone, which inherits nothing
	return e
}
