//go:build mount

package mount

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

// maxDepth bounds the paths that the model chooses, and so the size of its tree.
const maxDepth = 3

// Names are few, so that operations collide.
var (
	plainNames = []string{"f", "g", "h", "i", "part 0.é"}
	blockIDs   = []string{"rdd_1_0", "rdd_1_1", "shuffle_0_1_2", "broadcast_3"}
	allNames   = slices.Concat(plainNames, blockIDs)
)

func isBlockID(path string) bool { return slices.Contains(blockIDs, filepath.Base(path)) }

func (m *model) path(name string) string { return filepath.Join(m.local, name) }

func (m *model) anyNode() *cluster.Node { return pick(m.random, m.nodes...) }

// children returns the names in a directory whose type is one of those given.
func (m *model) children(dir string, types ...fs.FileMode) []string {
	entries, err := os.ReadDir(m.path(dir))
	require.NoError(m.t, err)
	var names []string
	for _, entry := range entries {
		if slices.Contains(types, entry.Type()) {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names
}

func (m *model) anyDir() string {
	dir := "."
	for range m.IntN(maxDepth) {
		if subdirs := m.children(dir, fs.ModeDir); len(subdirs) > 0 {
			dir = pick(m.random, subdirs...)
		}
	}
	return dir
}

// anyName may or may not exist, and now and then leads through a file or a symlink.
func (m *model) anyName() string {
	name := filepath.Join(m.anyDir(), pick(m.random, allNames...))
	if m.percent(4) {
		return filepath.Join(name, pick(m.random, allNames...))
	}
	return name
}

// likely returns a name that usually exists, and then has one of the types.
func (m *model) likely(types ...fs.FileMode) string {
	if names := m.children(m.anyDir(), types...); len(names) > 0 && m.percent(90) {
		return pick(m.random, names...)
	}
	return m.anyName()
}

func (m *model) likelyFile() string  { return m.likely(0) }
func (m *model) likelyEntry() string { return m.likely(0, fs.ModeDir, fs.ModeSymlink) }

func (m *model) mkdir() {
	mode := m.mode()
	m.changeAt(m.anyNode(), m.anyName(), fmt.Sprintf("mkdir %#o", mode), func(path string) error { return unix.Mkdir(path, mode) })
}

// rmdir sometimes empties the directory first, or the tree would only grow.
func (m *model) rmdir() {
	if m.percent(15) {
		m.changeAt(m.anyNode(), m.likely(fs.ModeDir), "remove all", os.RemoveAll)
	} else {
		m.changeAt(m.anyNode(), m.likely(fs.ModeDir), "rmdir", unix.Rmdir)
	}
}

func (m *model) unlink() { m.changeAt(m.anyNode(), m.likelyEntry(), "unlink", unix.Unlink) }

func (m *model) rename() {
	n, from, to := m.anyNode(), m.likelyEntry(), m.anyName()
	flags := pick[uint](m.random, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
	if flags == unix.RENAME_EXCHANGE {
		to = m.likelyEntry()
	}
	under := func(root string) outcome[done] {
		return outcomeOf(done{}, unix.Renameat2(unix.AT_FDCWD, root+"/"+from, unix.AT_FDCWD, root+"/"+to, flags))
	}
	moved := m.withOneName(from)
	if flags == unix.RENAME_EXCHANGE {
		moved = append(moved, m.withOneName(to)...)
	}
	isNoOp := m.localIno(from) == m.localIno(to)
	if expect(m, n, fmt.Sprintf("%s: rename to %s, flags %d", from, to, flags), under(m.local), under(n.Mount)) && !isNoOp {
		for _, ino := range moved {
			delete(m.keptKinds, ino)
		}
	}
}

// symlink never points upwards, so no path leaves the tree.
func (m *model) symlink() {
	target := pick(m.random, allNames...)
	m.changeAt(m.anyNode(), m.anyName(), "symlink to "+target, func(path string) error { return unix.Symlink(target, path) })
}

func (m *model) readlink() {
	compareAt(m, m.anyNode(), m.likely(fs.ModeSymlink), "readlink", os.Readlink)
}

func (m *model) readdir() {
	compareAt(m, m.anyNode(), pick(m.random, m.anyDir(), m.likely(fs.ModeDir)), "readdir", list)
}

// list returns a directory's names, sorted, each with its type.
func list(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	var lines []string
	for _, entry := range entries {
		lines = append(lines, fs.FormatDirEntry(entry))
	}
	return strings.Join(lines, ", "), err
}
