//go:build mount

package mount

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

// In these tests a draft is held open by something besides the descriptor that opened it: a child's
// copy of that descriptor, or a mapping.

func write(t *testing.T, file *os.File, text string) {
	t.Helper()
	_, err := file.WriteString(text)
	require.NoError(t, err)
}

// holds returns a check that a file contains a text.
func holds(path, want string) func() error {
	return func() error {
		got, err := os.ReadFile(path)
		if err == nil && string(got) != want {
			return fmt.Errorf("%s holds %.40q, not %.40q", path, got, want)
		}
		return err
	}
}

func TestCloseOnExecPublishesNothing(t *testing.T) {
	const children = 10
	c := startCluster(t)
	for _, name := range bothKinds {
		put(t, c[0].Path(name), "old")
		file := open(t, c[1].Path(name), os.O_WRONLY|os.O_TRUNC)
		for range children {
			write(t, file, "part ")
			require.NoError(t, exec.Command("true").Run())
			require.Equal(t, "old", get(t, c[2].Path(name)), name)
		}
		require.NoError(t, file.Close())
		assert.Equal(t, strings.Repeat("part ", children), get(t, c[2].Path(name)), name)
	}
}

func TestChildFinishesInheritedDraft(t *testing.T) {
	c := startCluster(t)
	for _, name := range bothKinds {
		put(t, c[0].Path(name), "old")
		file := open(t, c[1].Path(name), os.O_WRONLY|os.O_TRUNC)
		write(t, file, "parent ")
		child := exec.Command("cat")
		child.Stdout = file
		input, err := child.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		assert.NoError(t, file.Close())
		assert.Equal(t, "old", get(t, c[2].Path(name)), name)

		_, err = io.WriteString(input, "child")
		require.NoError(t, err)
		require.NoError(t, input.Close())
		require.NoError(t, child.Wait())
		assert.Equal(t, "parent child", get(t, c[2].Path(name)), name)
	}
}

// TestPutsAmidForks has children close copies of descriptors at every stage of a put.
func TestPutsAmidForks(t *testing.T) {
	const puts = 40
	c := startCluster(t)
	name := func(worker, i int) string { return fmt.Sprintf("rdd_%d_%d", worker, i) }
	finished := make(chan struct{})
	var forks errgroup.Group
	forks.Go(func() error {
		for {
			select {
			case <-finished:
				return nil
			default:
			}
			if err := exec.Command("true").Run(); err != nil {
				return err
			}
		}
	})
	assert.NoError(t, c.together(1, func(n *cluster.Node, worker int) (err error) {
		for i := 0; i < puts && err == nil; i++ {
			err = os.WriteFile(n.Path(name(worker, i)), []byte(name(worker, i)), 0o644)
		}
		return err
	}))
	close(finished)
	require.NoError(t, forks.Wait())
	for worker := range c {
		for i := range puts {
			assert.Equal(t, name(worker, i), get(t, c[(worker+1)%len(c)].Path(name(worker, i))))
		}
	}
}

func TestMappingOutlivesDescriptor(t *testing.T) {
	const size = 3 * 4096
	old, late := strings.Repeat("o", size), strings.Repeat("l", size)
	c := startCluster(t)
	for _, name := range bothKinds {
		// Only a draft that starts empty can be written by passthrough.
		for start, flags := range map[string]int{"empty": os.O_RDWR | os.O_TRUNC, "in place": os.O_RDWR} {
			t.Run(name+" "+start, func(t *testing.T) {
				put(t, c[0].Path(name), old)
				file := open(t, c[1].Path(name), flags)
				require.NoError(t, file.Truncate(size))
				mapping, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
				require.NoError(t, err)
				copy(mapping, "early")
				assert.NoError(t, file.Close())
				reader := open(t, c[2].Path(name), os.O_RDONLY)
				before, err := io.ReadAll(reader)
				assert.NoError(t, err)

				copy(mapping, late)
				require.NoError(t, unix.Munmap(mapping))
				for _, n := range c {
					// munmap does not wait for the filesystem, as close does.
					assert.NoError(t, eventually(holds(n.Path(name), late)))
				}
				after, err := io.ReadAll(io.NewSectionReader(reader, 0, size))
				require.NoError(t, err)
				assert.Equal(t, content(before).String(), content(after).String(), "a reader keeps its version")
			})
		}
	}
}
