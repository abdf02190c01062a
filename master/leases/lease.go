package leases

import (
	"maps"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// maxRevokedNames bounds how many revoked names a lease remembers.
	maxRevokedNames = 256
	// maxPasses is how many changes in a row by one other node end a lease on absent names.
	maxPasses = 64
)

// Parts is a set of the parts of an entry. Those of a directory can be leased and revoked apart.
type Parts uint8

const (
	// Name is that the name leads to the entry's file, or does not exist.
	Name Parts = 1 << iota
	// Attributes is all that the entry says of its file, but for Times.
	Attributes
	// Times is what changes in a directory's entry when a file is added or removed: its
	// mtime, its ctime and its count of children.
	Times

	// Whole is all of an entry.
	Whole = Name | Attributes | Times
)

// nameHash stands for a name. It has 64 bits and a random seed, so the names of one
// lease are taken never to collide.
type nameHash uint64

// entryGrants has the number of the latest grant of each part of an entry, in the order
// of their bits, or 0 for a part that is not leased.
type entryGrants [3]uint64

func (g entryGrants) parts() (parts Parts) {
	for bit, number := range g {
		if number != 0 {
			parts |= 1 << bit
		}
	}
	return parts
}

// lease is what one holder may have cached of one directory. Everything in it has the
// number of its latest grant, so that the answer to a revocation ends only what was
// granted before that. Its maps are nil until they are needed.
type lease struct {
	entries map[nameHash]entryGrants
	absent  map[nameHash]uint64
	// listed, unless it is 0, covers the Name of every name.
	listed uint64
	// untracked, unless it is 0, covers every name whole.
	untracked uint64
	// revoked has the exceptions to those two.
	revoked map[nameHash]Parts

	// passes counts the changes in a row by one other node, since an absent name was last granted.
	passes   int
	passedBy block.NodeID
}

func put[V uint64 | Parts | entryGrants](m *map[nameHash]V, name nameHash, value V) {
	if *m == nil {
		*m = map[nameHash]V{}
	}
	(*m)[name] = value
}

func (l *lease) size() int { return len(l.entries) + len(l.absent) }

func (l *lease) isEmpty() bool { return len(l.entries) == 0 && !l.coversAnyAbsent() }

func (l *lease) coversAnyAbsent() bool { return l.listed != 0 || l.untracked != 0 || len(l.absent) > 0 }

// covers reports whether the holder may have any of some parts of a name cached.
func (l *lease) covers(name nameHash, parts Parts) bool {
	var held Parts
	if l.untracked != 0 {
		held = Whole
	} else if l.listed != 0 {
		held = Name
	}
	held = held&^l.revoked[name] | l.entries[name].parts()
	if l.absent[name] != 0 {
		held |= Name
	}
	return held&parts != 0
}

func (l *lease) grantEntry(name nameHash, parts Parts, number uint64) {
	grants := l.entries[name]
	for bit := range grants {
		if parts&(1<<bit) != 0 {
			grants[bit] = number
		}
	}
	put(&l.entries, name, grants)
	delete(l.absent, name)
}

func (l *lease) grantAbsent(name nameHash, number uint64) {
	put(&l.absent, name, number)
	delete(l.entries, name)
	l.passes = 0
}

func (l *lease) grantListing(number uint64) { l.listed, l.revoked = number, nil }

// pass records that another node is changing a name which the lease does not cover. It reports
// whether that node has now had the directory to itself for so long that the lease should give
// up its absent names, which keep the node from reserving the directory.
func (l *lease) pass(node block.NodeID) bool {
	if node != l.passedBy {
		l.passedBy, l.passes = node, 0
	}
	l.passes++
	return l.passes%maxPasses == 0 && len(l.absent) > 0
}

// The methods below end what was granted with a number of at most upTo.

// end ends the lease on some parts of a name.
func (l *lease) end(name nameHash, parts Parts, upTo uint64) {
	l.endEntry(name, parts, upTo)
	if parts&Name != 0 && l.absent[name] <= upTo {
		delete(l.absent, name)
	}
	if latest := max(l.listed, l.untracked); latest != 0 && latest <= upTo && len(l.revoked) < maxRevokedNames {
		put(&l.revoked, name, l.revoked[name]|parts)
	}
}

func (l *lease) endEntry(name nameHash, parts Parts, upTo uint64) {
	grants := l.entries[name]
	for bit, number := range grants {
		if parts&(1<<bit) != 0 && number <= upTo {
			grants[bit] = 0
		}
	}
	if grants.parts() == 0 {
		delete(l.entries, name)
	} else {
		l.entries[name] = grants
	}
}

// endAbsent ends the lease on the names that do not exist.
func (l *lease) endAbsent(upTo uint64) {
	maps.DeleteFunc(l.absent, func(_ nameHash, number uint64) bool { return number <= upTo })
	if l.listed <= upTo {
		l.listed = 0
	}
}

// endAll ends the whole lease, except on the Name of some entries.
func (l *lease) endAll(kept []nameHash, upTo uint64) {
	l.endAbsent(upTo)
	if l.untracked <= upTo {
		l.untracked = 0
	}
	var later map[nameHash]entryGrants // a new map, since one never shrinks
	for name, grants := range l.entries {
		if max(grants[0], grants[1], grants[2]) > upTo {
			put(&later, name, grants)
		}
	}
	for _, name := range kept {
		if _, granted := later[name]; !granted {
			put(&later, name, entryGrants{upTo})
		}
	}
	l.entries = later
}
