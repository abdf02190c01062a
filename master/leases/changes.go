package leases

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// BeginChange marks some keys as changing, until EndChange. Changes may overlap.
func (t *Table) BeginChange(keys []catalog.Key) {
	for _, key := range keys {
		t.changing[key]++
	}
}

// EndChange undoes one BeginChange.
func (t *Table) EndChange(keys []catalog.Key) {
	for _, key := range keys {
		t.changing[key]--
		if t.changing[key] == 0 {
			delete(t.changing, key)
		}
	}
}

// Changing reports whether a change to exactly this key is under way.
func (t *Table) Changing(key catalog.Key) bool { return t.changing[key] > 0 }

// Stable reports whether no change is under way to a name, to all the names of its
// directory, or to the file that has the name. The file is 0 if there is none.
func (t *Table) Stable(name catalog.Key, file block.Ino) bool {
	return !t.Changing(name) && !t.Changing(catalog.Everything(name.Dir)) && (file == 0 || !t.Changing(catalog.Self(file)))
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
