//go:build mount

package mount

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// bothKinds has an ordinary name and a BlockId, whose rules differ.
var bothKinds = []string{"plain", "rdd_1_0"}

func TestConcurrentAppendsLoseNoLine(t *testing.T) {
	const perNode, opens, linesPerOpen = 2, 25, 2
	c := startCluster(t)
	for _, name := range bothKinds {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, c.together(perNode, func(n *cluster.Node, worker int) error {
				for i := range opens {
					if err := appendLines(n.Path(name), worker, i*linesPerOpen, linesPerOpen); err != nil {
						return err
					}
				}
				return nil
			}))
			for _, n := range c {
				next := make([]int, perNode*len(c))
				for line := range strings.Lines(get(t, n.Path(name))) {
					var worker, number int
					_, err := fmt.Sscanf(line, "worker %d line %d\n", &worker, &number)
					require.NoError(t, err, "line %q", line)
					require.Equal(t, next[worker], number, "the next line of worker %d, on node %s", worker, n.Name)
					next[worker]++
				}
				for worker, lines := range next {
					assert.Equal(t, opens*linesPerOpen, lines, "lines of worker %d, on node %s", worker, n.Name)
				}
			}
		})
	}
}

func appendLines(path string, worker, first, count int) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	for i := 0; i < count && err == nil; i++ {
		_, err = fmt.Fprintf(file, "worker %d line %d\n", worker, first+i)
	}
	return errors.Join(err, file.Close())
}

func TestLockedCounterIsExact(t *testing.T) {
	const increments = 25
	c := startCluster(t)
	for _, kind := range []struct {
		name    string
		perNode int
		lock    func(*os.File) error
	}{
		{"flock", 2, flock},
		{"ofd", 2, fcntlLock(unix.F_OFD_SETLKW)},
		{"fcntl", 1, fcntlLock(unix.F_SETLKW)}, // such a lock belongs to the process, so two workers on one mount would share it
	} {
		t.Run(kind.name, func(t *testing.T) {
			put(t, c[0].Path(kind.name), "0")
			require.NoError(t, c.together(kind.perNode, func(n *cluster.Node, _ int) error {
				for range increments {
					if err := increment(n.Path(kind.name), kind.lock); err != nil {
						return err
					}
				}
				return nil
			}))
			for _, n := range c {
				assert.Equal(t, strconv.Itoa(increments*kind.perNode*len(c)), get(t, n.Path(kind.name)), "on node %s", n.Name)
			}
		})
	}
}

// increment adds one to the number in a file, under a lock that only its close releases.
func increment(path string, lock func(*os.File) error) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := lock(file); err != nil {
		return err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	count, err := strconv.Atoi(string(text))
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(strconv.Itoa(count+1)), 0)
	return err
}

func flock(file *os.File) error {
	return os.NewSyscallError("flock", harness.RetryEINTR(func() error { return unix.Flock(int(file.Fd()), unix.LOCK_EX) }))
}

func fcntlLock(command int) func(*os.File) error {
	return func(file *os.File) error {
		return os.NewSyscallError("fcntl", harness.RetryEINTR(func() error {
			return unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: unix.F_WRLCK})
		}))
	}
}
