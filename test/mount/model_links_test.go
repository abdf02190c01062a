//go:build mount

package mount

import (
	"io/fs"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

func (m *model) link() {
	n, from, to := m.anyNode(), pick(m.random, m.likelyFile(), m.likelyEntry()), m.anyName()
	under := func(root string) outcome[done] { return outcomeOf(done{}, unix.Link(root+"/"+from, root+"/"+to)) }
	if !expect(m, n, from+": link to "+to, under(m.local), under(n.Mount)) {
		return
	}
	ino := m.localIno(from)
	if _, kept := m.keptKinds[ino]; !kept {
		m.keptKinds[ino] = isBlockID(from)
		m.keepInodeNumber(from)
	}
	m.compareIdentity(m.anyNode(), to)
}

// keepInodeNumber keeps the local filesystem from giving a file's number to another.
func (m *model) keepInodeNumber(name string) {
	fd, err := unix.Open(m.path(name), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	require.NoError(m.t, err)
	m.t.Cleanup(func() { require.NoError(m.t, unix.Close(fd)) })
}

// localIno returns the number of the local inode that has a name, or 0.
func (m *model) localIno(name string) uint64 {
	var st unix.Stat_t
	_ = unix.Lstat(m.path(name), &st)
	return st.Ino
}

// withOneName returns the number of the local inode that has a name, unless that has others too.
func (m *model) withOneName(name string) []uint64 {
	var st unix.Stat_t
	if unix.Lstat(m.path(name), &st) != nil || st.Nlink != 1 {
		return nil
	}
	return []uint64{st.Ino}
}

// compareIdentity checks that all the names of a file show one inode number on a node.
func (m *model) compareIdentity(n *cluster.Node, name string) {
	ino := m.localIno(name)
	if _, wasLinked := m.keptKinds[ino]; !wasLinked && m.withOneName(name) != nil {
		return
	}
	numbers := map[uint64]bool{}
	require.NoError(m.t, filepath.WalkDir(m.local, func(path string, _ fs.DirEntry, err error) error {
		other, _ := filepath.Rel(m.local, path)
		if err == nil && m.localIno(other) == ino {
			var st unix.Stat_t
			err = unix.Lstat(n.Path(other), &st)
			numbers[st.Ino] = true
		}
		return err
	}))
	expect(m, n, name+": inode numbers under its names", outcomeOf(1, nil), outcomeOf(len(numbers), nil))
}
