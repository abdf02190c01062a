//go:build mount

package mount

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/internal/harness"
)

// watched are all the names that changes touch, whether they exist or not.
var watched = []string{"p", "p/d", "p/d/f", "p/d/rdd_1_0", "q", "q/d", "q/d/f", "q/d/rdd_1_0"}

// changes are made in this order, and leave their root as they found it.
var changes = []struct {
	name string
	make func(root string) error
}{
	{"mkdir", func(root string) error { return os.MkdirAll(root+"/p/d", 0o755) }},
	{"create", func(root string) error { return os.WriteFile(root+"/p/d/f", []byte("one"), 0o644) }},
	{"put", func(root string) error { return os.WriteFile(root+"/p/d/rdd_1_0", []byte("block"), 0o644) }},
	{"overwrite at the same size", func(root string) error { return os.WriteFile(root+"/p/d/f", []byte("two"), 0o644) }},
	{"append", func(root string) error { return appendLines(root+"/p/d/f", 0, 0, 1) }},
	{"truncate", func(root string) error { return os.Truncate(root+"/p/d/f", 2) }},
	{"chmod", func(root string) error { return os.Chmod(root+"/p/d/f", 0o600) }},
	{"utimes", func(root string) error { return os.Chtimes(root+"/p/d/f", time.Unix(1, 0), time.Unix(2, 0)) }},
	{"rename the grandparent", func(root string) error { return rename(root+"/p", root+"/q", 0) }},
	{"put again", func(root string) error { return os.WriteFile(root+"/q/d/rdd_1_0", []byte("longer block"), 0o644) }},
	{"reuse the old names", func(root string) error { return os.MkdirAll(root+"/p/d", 0o700) }},
	{"exchange the parents", func(root string) error { return rename(root+"/p/d", root+"/q/d", unix.RENAME_EXCHANGE) }},
	{"rename over a file", func(root string) error { return rename(root+"/p/d/rdd_1_0", root+"/p/d/f", 0) }},
	{"rename the parent over another", func(root string) error { return rename(root+"/p/d", root+"/q/d", 0) }},
	{"unlink", func(root string) error { return os.Remove(root + "/q/d/f") }},
	{"symlink", func(root string) error { return os.Symlink("nowhere", root+"/q/d/f") }},
	{"remove a tree", func(root string) error { return os.RemoveAll(root + "/q") }},
	{"rmdir", func(root string) error { return os.Remove(root + "/p") }},
}

// TestChangesShowAtOnce looks at a tree through every mount, just before a
// change to warm the kernel's caches, and just after it.
func TestChangesShowAtOnce(t *testing.T) {
	c, local := startCluster(t), t.TempDir()
	for round, look := range []func(root string) string{statEach, listLong, readEach} {
		for i, change := range changes {
			changer := round + i
			require.NoError(t, change.make(local))
			want := look(local)
			for _, n := range c {
				look(n.mount)
			}
			require.NoError(t, change.make(c[changer%len(c)].mount))
			for j := range c {
				n := c[(changer+1+j)%len(c)] // the changer comes last
				require.Equal(t, want, look(n.mount), "on node %s in round %d, after: %s", n.name, round, change.name)
			}
		}
	}
}

func statEach(root string) string { return lookAtEach(root, patientLstat) }

func readEach(root string) string { return lookAtEach(root, readFile) }

// listLong stats each entry straight after the listing that primed it.
func listLong(root string) string {
	return lookAtEach(root, func(dir string) (string, error) {
		entries, err := os.ReadDir(dir)
		var lines []string
		for _, entry := range entries {
			a, err := patientLstat(filepath.Join(dir, entry.Name()))
			lines = append(lines, fmt.Sprint(fs.FormatDirEntry(entry), " ", outcomeOf(a, err)))
		}
		return strings.Join(lines, "\n"), err
	})
}

func patientLstat(path string) (a attributes, err error) {
	err = harness.Restarting(func() error {
		a, err = lstat(path)
		return err
	})
	return a, err
}

func lookAtEach[T comparable](root string, look func(path string) (T, error)) string {
	var lines []string
	for _, name := range watched {
		lines = append(lines, fmt.Sprintf("%s: %v", name, outcomeOf(look(filepath.Join(root, name)))))
	}
	return strings.Join(lines, "\n")
}

func TestInodeNumberOutlastsVersions(t *testing.T) {
	c := startCluster(t)
	inode := func(path string) uint64 {
		var st unix.Stat_t
		require.NoError(t, harness.Restarting(func() error { return unix.Stat(path, &st) }))
		return st.Ino
	}
	for _, name := range bothKinds {
		put(t, c[0].path(name), "first")
		first := inode(c[0].path(name))
		for _, writer := range c {
			put(t, writer.path(name), writer.name)
			for _, n := range c {
				require.Equal(t, first, inode(n.path(name)), "%s on %s, written on %s", name, n.name, writer.name)
			}
		}
	}
}

// A node leaves it to the kernel to forget a directory in which it changes a name.
func TestBusyDirectoryShowsAnotherNodesChangeAtOnce(t *testing.T) {
	c := startCluster(t)
	changer, busy := c[0], c[1]
	require.NoError(t, os.MkdirAll(busy.path("d/full/sub"), 0o755))
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		runtime.LockOSThread()
		for ctx.Err() == nil {
			_ = unix.Mkdir(busy.path("d/x"), 0o755)
			_ = unix.Rmdir(busy.path("d/full")) // fails
			_ = unix.Rmdir(busy.path("d/x"))
		}
	})
	for round := range 600 {
		name, mode := []string{"d", "d/full"}[round%2], fs.FileMode(0o700+round%0o100)
		require.NoError(t, os.Chmod(changer.path(name), mode))
		info, err := os.Stat(busy.path(name))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode().Perm(), "%s in round %d", name, round)
	}
}
