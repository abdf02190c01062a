//go:build mount

package mount

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

var operations = flag.Int("operations", 4000, "how many operations TestModel compares")

// model does each operation both in a local directory and through one of the mounts, and checks that
// the results are the same, with no delay. It allows only the differences that docs/semantics.md
// lists: see route, readLongOpen and readElsewhere.
type model struct {
	*random
	t       *testing.T
	nodes   testCluster
	local   string
	writers []*openFile
	readers []*openFile
	opened  map[*openFile]struct{}
	// keptKinds says, by local inode number, whether each file that has been linked is written by puts.
	keptKinds map[uint64]bool
	history   []string
}

// action is one or a few operations, and how often it is chosen.
type action struct {
	weight int
	do     func()
}

func TestModel(t *testing.T) {
	m := &model{random: newRandom(*seed), t: t, nodes: startCluster(t), local: t.TempDir(), opened: map[*openFile]struct{}{}}
	m.keptKinds = map[uint64]bool{}
	require.NoError(t, os.Chmod(m.local, 0o755)) // like the root of a mount
	blockPreemption(t)
	defer m.abandonFiles()
	defer m.explainFailure()

	actions := []action{
		{22, m.openUseClose}, {8, m.overwrite}, {14, m.readWhole}, {3, m.truncate},
		{3, m.openLongWriter}, {10, m.useWriter}, {3, m.closeWriter}, {3, m.readElsewhere},
		{2, m.openLongReader}, {5, m.readLongOpen}, {1, m.closeReader},
		{3, m.mkdir}, {2, m.rmdir}, {4, m.unlink}, {9, m.rename}, {5, m.link}, {1, m.symlink}, {1, m.readlink}, {5, m.readdir},
		{12, m.stat}, {2, m.chmod}, {2, m.chown}, {3, m.utimes},
		{3, m.setXattr}, {1, m.removeXattr}, {3, m.readXattrs}, {4, m.setLevel},
	}
	for len(m.history) < *operations {
		m.choose(actions)()
	}
	for len(m.writers) > 0 {
		m.closeWriter()
	}
	m.compareTrees()
}

// blockPreemption keeps the runtime's signals from this goroutine, so that no
// call fails with EINTR and none needs a retry. The thread ends with the test.
func blockPreemption(t *testing.T) {
	runtime.LockOSThread()
	var signals unix.Sigset_t
	signals.Val[0] = 1 << (unix.SIGURG - 1)
	require.NoError(t, unix.PthreadSigmask(unix.SIG_BLOCK, &signals, nil))
}

func (m *model) explainFailure() {
	const shown = 60
	if m.t.Failed() {
		last := m.history[max(len(m.history)-shown, 0):]
		m.t.Logf("-seed %d failed after:\n%s", *seed, strings.Join(last, "\n"))
	}
}

func (m *model) compareTrees() {
	require.NoError(m.t, fs.WalkDir(os.DirFS(m.local), ".", func(name string, _ fs.DirEntry, err error) error {
		for _, n := range m.nodes {
			if name != "." { // the roots were made at different times, with other attributes
				compareAt(m, n, name, "lstat", lstat)
				compareAt(m, n, name, "xattrs", xattrs)
			}
			m.compareIdentity(n, name)
			compareAt(m, n, name, "readdir", list)
			compareAt(m, n, name, "read", readFile)
		}
		return err
	}))
}

// outcome is the result of a call: a value or an errno.
type outcome[T comparable] struct {
	value T
	errno unix.Errno
}

func outcomeOf[T comparable](value T, err error) outcome[T] {
	var o outcome[T]
	if err == nil {
		o.value = value
	} else if !errors.As(err, &o.errno) {
		panic(err)
	}
	return o
}

func (o outcome[T]) String() string {
	if o.errno != 0 {
		return unix.ErrnoName(o.errno)
	}
	return fmt.Sprintf("%+v", o.value)
}

// done is the value of a call that can only succeed or fail.
type done struct{}

func (done) String() string { return "ok" }

// expect records an operation, and ends the test if it went wrong. It reports
// whether the operation succeeded.
func expect[T comparable](m *model, n *cluster.Node, what string, want, got outcome[T]) bool {
	m.history = append(m.history, fmt.Sprintf("%6d %s: %s = %v", len(m.history), n.Name, what, got))
	if got != want {
		m.t.Fatalf("%s: %s\n got %v\nwant %v", n.Name, what, got, want)
	}
	return got.errno == 0
}

// compareAt makes a call on a name, in the local directory and in a node's mount.
func compareAt[T comparable](m *model, n *cluster.Node, name, what string, call func(path string) (T, error)) bool {
	return expect(m, n, name+": "+what, outcomeOf(call(m.path(name))), outcomeOf(call(n.Path(name))))
}

func (m *model) changeAt(n *cluster.Node, name, what string, call func(path string) error) bool {
	return compareAt(m, n, name, what, func(path string) (done, error) { return done{}, call(path) })
}
