//go:build mount

package mount

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSignalInterruptsWaitForPut(t *testing.T) {
	const name = "rdd_1_0"
	c := startCluster(t)
	writer := open(t, c[1].Path(name), os.O_WRONLY|os.O_CREATE)
	write(t, writer, "first")
	for _, n := range c {
		interrupt(t, unix.SYS_OPENAT, "cat", n.Path(name))
		interrupt(t, unix.SYS_OPENAT, "tee", n.Path(name))
	}
	require.NoError(t, writer.Close())

	// The writers that gave up have truncated nothing, and hold nothing.
	assert.Equal(t, "first", get(t, c[2].Path(name)))
	put(t, c[0].Path(name), "second")
	assert.Equal(t, "second", get(t, c[2].Path(name)))
}

func TestSignalInterruptsWaitForLock(t *testing.T) {
	const name = "lock"
	c := startCluster(t)
	holder := open(t, c[1].Path(name), os.O_WRONLY|os.O_CREATE)
	require.NoError(t, flock(holder))
	for _, n := range c {
		interrupt(t, unix.SYS_FLOCK, "flock", n.Path(name), "true")
	}
	require.NoError(t, holder.Close())

	// The lock has not gone to a waiter that gave up.
	next := open(t, c[2].Path(name), os.O_RDONLY)
	assert.NoError(t, eventually(func() error { return unix.Flock(int(next.Fd()), unix.LOCK_EX|unix.LOCK_NB) }))
}

// interrupt runs a command until it waits in a system call, and checks that SIGTERM ends it. Not
// even a fatal signal ends such a wait until the node has answered the kernel's interrupt request.
func interrupt(t *testing.T, call int, command ...string) {
	t.Helper()
	child := exec.Command(command[0], command[1:]...)
	require.NoError(t, child.Start())
	assert.NoError(t, eventually(waitsIn(child.Process.Pid, call)), "%v", command)
	require.NoError(t, child.Process.Signal(unix.SIGTERM))

	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	select {
	case err := <-exited:
		require.Equal(t, unix.SIGTERM, child.ProcessState.Sys().(syscall.WaitStatus).Signal(), "%v: %v", command, err)
	case <-time.After(poller.Timeout): // which is less than the node's own timeout
		t.Fatalf("%v outlives its signal", command)
	}
}

// waitsIn returns a check that passes once a process has been in one system call for several polls
// in a row. That tells a wait from a call that is merely under way.
func waitsIn(pid, call int) func() error {
	const polls = 5
	seen := 0
	return func() error {
		state, err := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", pid))
		if err != nil {
			return err
		}
		if seen++; !strings.HasPrefix(string(state), fmt.Sprint(call, " ")) {
			seen = 0
		}
		if seen < polls {
			return fmt.Errorf("process %d does not wait in system call %d: %s", pid, call, state)
		}
		return nil
	}
}
