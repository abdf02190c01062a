//go:build mount

package mount

import (
	"context"
	"errors"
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

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// watched lists every name that the changes touch. Each is looked at whether or not it exists.
var watched = []string{"p", "p/d", "p/d/f", "p/d/rdd_1_0", "q", "q/d", "q/d/f", "q/d/rdd_1_0"}

// changes are made in this order. Together they leave the root directory as it was.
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
				look(n.Mount)
			}
			require.NoError(t, change.make(c[changer%len(c)].Mount))
			for j := range c {
				n := c[(changer+1+j)%len(c)] // the node that made the change is looked at last
				require.Equal(t, want, look(n.Mount), "on node %s in round %d, after: %s", n.Name, round, change.name)
			}
		}
	}
}

func statEach(root string) string { return lookAtEach(root, lstatRetrying) }

func readEach(root string) string { return lookAtEach(root, readFile) }

// listLong is like ls -l: it stats each entry straight after the listing, which may have given the
// kernel that entry's attributes.
func listLong(root string) string {
	return lookAtEach(root, func(dir string) (string, error) {
		entries, err := os.ReadDir(dir)
		var lines []string
		for _, entry := range entries {
			a, err := lstatRetrying(filepath.Join(dir, entry.Name()))
			lines = append(lines, fmt.Sprint(fs.FormatDirEntry(entry), " ", outcomeOf(a, err)))
		}
		return strings.Join(lines, "\n"), err
	})
}

func lstatRetrying(path string) (a attributes, err error) {
	err = harness.RetryEINTR(func() error {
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
		require.NoError(t, harness.RetryEINTR(func() error { return unix.Stat(path, &st) }))
		return st.Ino
	}
	for _, name := range bothKinds {
		put(t, c[0].Path(name), "first")
		first := inode(c[0].Path(name))
		for _, writer := range c {
			put(t, writer.Path(name), writer.Name)
			for _, n := range c {
				require.Equal(t, first, inode(n.Path(name)), "%s on %s, written on %s", name, n.Name, writer.Name)
			}
		}
	}
}

// When a node changes a name, it does not invalidate the directory's cached attributes: it relies on
// the kernel to drop them. Another node's change must not be lost meanwhile.
func TestBusyDirectoryShowsAnotherNodesChangeAtOnce(t *testing.T) {
	c := startCluster(t)
	changer, busy := c[0], c[1]
	require.NoError(t, os.MkdirAll(busy.Path("d/full/sub"), 0o755))
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		runtime.LockOSThread()
		for ctx.Err() == nil {
			_ = unix.Mkdir(busy.Path("d/x"), 0o755)
			_ = unix.Rmdir(busy.Path("d/full")) // fails, since it is not empty
			_ = unix.Rmdir(busy.Path("d/x"))
		}
	})
	for round := range 600 {
		name, mode := []string{"d", "d/full"}[round%2], fs.FileMode(0o700+round%0o100)
		require.NoError(t, os.Chmod(changer.Path(name), mode))
		info, err := os.Stat(busy.Path(name))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode().Perm(), "%s in round %d", name, round)
	}
}

// Python's importer, git and make trust a directory whose mtime is as it was. With every node
// writing there, the directory is busy for most of this test, and its times are not leased.
func TestSharedDirectorysTimeShowsEveryChange(t *testing.T) {
	c := startCluster(t)
	require.NoError(t, os.Mkdir(c[0].Path("d"), 0o755))
	mtime := func(n *cluster.Node) (unix.Timespec, error) {
		var st unix.Stat_t
		err := harness.RetryEINTR(func() error { return unix.Stat(n.Path("d"), &st) })
		return st.Mtim, err
	}
	require.NoError(t, c.together(2, func(n *cluster.Node, worker int) error {
		for round := range 40 {
			watcher := c[round%len(c)]
			before, beforeErr := mtime(watcher)
			writeErr := os.WriteFile(n.Path(fmt.Sprint("d/", worker, "-", round)), nil, 0o644)
			after, afterErr := mtime(watcher)
			if err := errors.Join(beforeErr, writeErr, afterErr); err != nil {
				return err
			} else if after == before {
				return fmt.Errorf("%s shows the time from before a change on %s", watcher.Name, n.Name)
			}
		}
		return nil
	}))
	require.NoError(t, os.Chtimes(c[0].Path("d"), time.Unix(1, 0), time.Unix(2, 0)))
	for _, n := range c {
		set, err := mtime(n)
		require.NoError(t, err)
		require.Equal(t, unix.Timespec{Sec: 2}, set, "on %s", n.Name)
	}
}
