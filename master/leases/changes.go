package leases

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Change is what one transaction may change.
type Change struct {
	By   proto.Epoch   // of the node that keeps its own cache right through the change, or 0
	Keys []catalog.Key // these may change in any way
	Dirs []block.Ino   // these change only in their Times
}

// BeginChange marks a change as under way, until EndChange. Changes may overlap.
func (t *Table) BeginChange(c Change) {
	for _, key := range c.Keys {
		t.changing[key]++
	}
	for _, dir := range c.Dirs {
		t.times.begin(dir, c.By)
	}
}

// EndChange undoes one BeginChange.
func (t *Table) EndChange(c Change, now time.Time) {
	for _, key := range c.Keys {
		decrement(t.changing, key)
	}
	for _, dir := range c.Dirs {
		t.times.end(dir, c.By, now)
	}
}

func decrement[K comparable](counts map[K]int, key K) {
	counts[key]--
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// Changing reports whether exactly this key is among the Keys of a change that is under way.
func (t *Table) Changing(key catalog.Key) bool { return t.changing[key] > 0 }

// Stable reports whether no change is under way to a name, to all the names of its
// directory, or to the file that has the name, other than to a directory's Times. The
// file is 0 if there is none.
func (t *Table) Stable(name catalog.Key, file block.Ino) bool {
	return !t.Changing(name) && !t.Changing(catalog.Everything(name.Dir)) && (file == 0 || !t.Changing(catalog.Self(file)))
}

// Leasable returns the parts of an entry that may be leased to the node with an epoch: all,
// none, or all but the Times of a directory that other nodes keep busy.
func (t *Table) Leasable(e *catalog.Entry, to proto.Epoch, now time.Time) Parts {
	switch {
	case !t.Stable(e.Key(), e.Ino):
		return 0
	case !e.IsDir():
		return Whole
	case e.Mtime == e.Ctime && t.times.isBusy(e.Ino, to, now): // an mtime that a program has set is shown as it is
		return Whole &^ Times
	case t.times.othersAreChanging(e.Ino, to):
		t.times.noteWanted(e.Ino)
		return 0
	}
	return Whole
}

// ChangingIn lists the names in a directory that are changing. It takes time in
// proportion to the changes that are under way.
func (t *Table) ChangingIn(dir block.Ino) (names []string) {
	for key := range t.changing {
		if key.Dir == dir && !key.IsSelf() && !key.IsEverything() {
			names = append(names, key.Name)
		}
	}
	return names
}
