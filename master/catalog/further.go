package catalog

import (
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// furtherNames finds the dirents that have no inode packed with them, by the inode that
// they lead to. A file with one name takes no room here.
type furtherNames struct {
	// byIno keeps each file's dirents in order of key, so that it depends only on what the
	// catalog has, and not on how the catalog came to have it.
	byIno map[block.Ino][]packedEntry
	count int
}

func newFurtherNames() furtherNames { return furtherNames{byIno: map[block.Ino][]packedEntry{}} }

func (f *furtherNames) len() int { return f.count }

func (f *furtherNames) of(ino block.Ino) []packedEntry { return f.byIno[ino] }

func (f *furtherNames) add(dirent packedEntry) {
	ino := dirent.ino()
	f.byIno[ino] = slices.Insert(f.byIno[ino], f.position(ino, dirent), dirent)
	f.count++
}

// remove takes out a dirent that has been added.
func (f *furtherNames) remove(dirent packedEntry) {
	ino := dirent.ino()
	at := f.position(ino, dirent)
	if f.byIno[ino] = slices.Delete(f.byIno[ino], at, at+1); len(f.byIno[ino]) == 0 {
		delete(f.byIno, ino)
	}
	f.count--
}

func (f *furtherNames) position(ino block.Ino, dirent packedEntry) int {
	at, _ := slices.BinarySearchFunc(f.byIno[ino], dirent, func(a, b packedEntry) int { return strings.Compare(a.sortKey(), b.sortKey()) })
	return at
}
