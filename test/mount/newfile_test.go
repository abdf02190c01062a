//go:build mount

package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	newFileMode = 0o751
	// burstLength is enough creates for a node to get a reservation on their directory.
	burstLength = 8
)

// visits are what another node does to a file that has just been created, and is still open. Each
// returns what the file's name must then hold once its creator has closed it, or "" for nothing.
var visits = map[string]func(t *testing.T, path string) string{
	"stat": func(t *testing.T, path string) string {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(newFileMode), info.Mode())
		return "creator"
	},
	"list": func(t *testing.T, path string) string {
		listed, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
		require.NoError(t, err)
		require.Equal(t, []string{path}, listed)
		return "creator"
	},
	"create": func(t *testing.T, path string) string {
		_, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		require.ErrorIs(t, err, unix.EEXIST)
		return "creator"
	},
	"mkdir": func(t *testing.T, path string) string {
		require.ErrorIs(t, os.Mkdir(path, 0o755), unix.EEXIST)
		return "creator"
	},
	"rmdir": func(t *testing.T, path string) string {
		require.ErrorIs(t, harness.RetryEINTR(func() error { return unix.Rmdir(filepath.Dir(path)) }), unix.ENOTEMPTY)
		return "creator"
	},
	"rename-noreplace": func(t *testing.T, path string) string {
		require.ErrorIs(t, rename(spareBeside(path), path, unix.RENAME_NOREPLACE), unix.EEXIST)
		return "creator"
	},
	"rename": func(t *testing.T, path string) string {
		require.NoError(t, rename(spareBeside(path), path, 0))
		return "spare"
	},
	"remove": func(t *testing.T, path string) string {
		require.NoError(t, os.Remove(path))
		return ""
	},
}

// spareBeside returns the path of a file that lies beside another's directory.
func spareBeside(path string) string { return filepath.Dir(path) + ".spare" }

// A node with a reservation tells the master of a new file only later. No other node may notice that.
func TestANewFileShowsOnOtherNodesAtOnce(t *testing.T) {
	c := startCluster(t)
	creator, visitor := c[1], c[2]
	for _, name := range bothKinds {
		for what, visit := range visits {
			t.Run(name+"/"+what, func(t *testing.T) {
				path := filepath.Join(name+"-"+what, name)
				put(t, spareBeside(visitor.Path(path)), "spare")
				createInBurst(t, filepath.Dir(creator.Path(path)))

				file := open(t, creator.Path(path), os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
				_, err := file.WriteString("creator")
				require.NoError(t, errors.Join(err, file.Chmod(newFileMode)))
				want := visit(t, visitor.Path(path))
				require.NoError(t, file.Close())
				for _, n := range c {
					if want == "" {
						require.NoFileExists(t, n.Path(path))
					} else {
						require.Equal(t, want, get(t, n.Path(path)), "on node %v", n)
					}
				}
			})
		}
	}
}

// createInBurst makes a directory, and creates and removes files in it.
func createInBurst(t *testing.T, dir string) {
	require.NoError(t, os.Mkdir(dir, 0o755))
	for i := range burstLength {
		path := filepath.Join(dir, fmt.Sprint("burst-", i))
		put(t, path, "burst")
		require.NoError(t, os.Remove(path))
	}
}

// Each node runs through the names from another starting point. So each gets reservations where it
// is alone, and then runs into those of the others.
func TestEachNameIsCreatedByExactlyOneNode(t *testing.T) {
	const names = 90
	c := startCluster(t)
	for _, kind := range bothKinds {
		require.NoError(t, os.Mkdir(c[0].Path(kind), 0o755))
		path := func(i int) string { return fmt.Sprintf("%s/%s%d", kind, strings.TrimSuffix(kind, "0"), i) }
		var creators [names]atomic.Pointer[cluster.Node]
		require.NoError(t, c.together(1, func(n *cluster.Node, worker int) error {
			for step := range names {
				i := (step + worker*names/len(c)) % names
				if created, err := createNew(n.Path(path(i)), n.Name); err != nil {
					return err
				} else if created && !creators[i].CompareAndSwap(nil, n) {
					return fmt.Errorf("nodes %v and %v have both created %s", creators[i].Load(), n, path(i))
				}
			}
			return nil
		}))
		for i := range names {
			require.NotNil(t, creators[i].Load(), "the creator of %s", path(i))
			require.Equal(t, creators[i].Load().Name, get(t, c[i%len(c)].Path(path(i))))
		}
	}
}

func createNew(path, text string) (created bool, _ error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, unix.EEXIST) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = file.WriteString(text)
	return true, errors.Join(err, file.Close())
}
