//go:build mount

package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/test/faultfs"
)

// withTwoDisks starts node a with the disks "bad" and "good", and blocks on both.
func withTwoDisks(t *testing.T) *user {
	u := emptyState(t).user(t)
	u.a.Flags = append(u.a.Flags, "--disk", filepath.Join(u.diskDir(), "bad"), "--disk", filepath.Join(u.diskDir(), "good"))
	u.boot()
	u.putSome("old")
	return u
}

func (u *user) putSome(prefix string) {
	for i := range 8 {
		u.put(u.a, fmt.Sprint(prefix, i))
	}
}

func (u *user) failOnBad(fails func(faultfs.Op) bool) {
	u.disk.Intercept(func(call faultfs.Call) syscall.Errno {
		if strings.HasPrefix(call.Path, "bad/") && fails(call.Op) {
			return syscall.EIO
		}
		return 0
	})
}

// awaitStatus waits for status to say something, or to stop saying it.
func (u *user) awaitStatus(text string, said bool) {
	require.NoError(u.t, eventually(func() error {
		output, err := u.a.Run("status", u.a.Mount)
		if err == nil && strings.Contains(string(output), text) != said {
			err = fmt.Errorf("status says: %s", output)
		}
		return err
	}))
}

// awaitAll waits until node b gives what is expected of every name.
func (u *user) awaitAll() {
	for name, want := range u.expected {
		require.NoError(u.t, eventually(func() error { return want.check(u.b.Path(name), &u.failed) }))
	}
}

func TestFailingDiskIsDoneWithoutUntilItWorks(t *testing.T) {
	for name, fails := range map[string]func(faultfs.Op) bool{
		"every call": func(faultfs.Op) bool { return true },
		"syncs":      func(op faultfs.Op) bool { return op == faultfs.Sync },
	} {
		t.Run(name, func(t *testing.T) {
			u := withTwoDisks(t)
			u.failOnBad(fails)
			u.failed.Store(true)
			u.putSome("meanwhile")
			u.failed.Store(false)
			u.awaitStatus("bad: ", true)
			u.putSome("new")

			u.restart()
			u.awaitStatus("input/output error", true)
			u.putSome("newer")

			u.disk.Intercept(nil)
			u.awaitStatus("bad: ", false)
			u.awaitAll()
		})
	}
}

func TestLastCopyThatCouldNotBeReadIsTriedAgain(t *testing.T) {
	u := withTwoDisks(t)
	u.restart() // so that the node reads its copies to verify them
	u.failOnBad(func(op faultfs.Op) bool { return op == faultfs.Read })
	var failures error
	for name := range u.expected {
		_, err := os.ReadFile(u.a.Path(name))
		failures = errors.Join(failures, err)
	}
	require.ErrorIs(t, failures, syscall.EIO)
	u.disk.Intercept(nil)
	u.awaitAll()
}

func TestSyncedDraftIsPublishedWhenItsDiskIsBack(t *testing.T) {
	u := withTwoDisks(t)
	for i := range 8 {
		u.begin(u.a, fmt.Sprint("open", i), os.O_TRUNC).write(blockSize).sync()
	}
	u.failOnBad(func(faultfs.Op) bool { return true })
	u.restart()
	var missing error
	for name, want := range u.expected {
		if strings.HasPrefix(name, "open") {
			missing = errors.Join(missing, want.check(u.a.Path(name), &u.failed))
		}
	}
	require.Error(t, missing, "no draft was on the disk that fails")
	u.disk.Intercept(nil)
	u.awaitAll()
}
