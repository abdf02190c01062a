package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// noThread is above the kernel's limit on ids.
const noThread Thread = 1 << 30

var self = Thread(os.Getpid())

// otherThread returns a thread of this process other than its first, which lasts as long as the test.
func otherThread(t *testing.T) Thread {
	ids := make(chan Thread)
	for {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			ids <- Thread(unix.Gettid())
			<-t.Context().Done()
		}()
		if id := <-ids; id != self {
			return id
		}
	}
}

func TestThreadsAreTracedToTheirProcess(t *testing.T) {
	var p Processes
	thread, parent := otherThread(t), Thread(os.Getppid())
	require.Equal(t, self, p.Of(thread))
	require.Equal(t, self, p.Of(otherThread(t)))
	require.Equal(t, noThread, p.Of(noThread))
	for _, c := range []struct {
		thread, running Thread
		same, certain   bool
	}{
		{self, thread, true, true},
		{thread, self, true, true},
		{thread, otherThread(t), true, true},
		{parent, thread, false, parent != Unknown},
		{noThread, thread, false, false},
		{Unknown, Unknown, true, false},
	} {
		same, certain := p.Same(c.thread, c.running)
		require.Equal(t, [2]bool{c.same, c.certain}, [2]bool{same, certain}, "%+v", c)
	}
}

func TestStatIsParsedWhateverTheCommandIsCalled(t *testing.T) {
	text := fmt.Sprintf("12 (a) R (b) Z 34 0 0 0 0 %d %s9\n", 0x404, strings.Repeat("0 ", 42))
	want := Stat{Exists: true, Zombie: true, Exiting: true, Signalled: true, Parent: 34, ExitStatus: syscall.WaitStatus(syscall.SIGKILL)}
	require.Equal(t, want, parseStat([]byte(text)))
	require.Zero(t, parseStat([]byte("12 (cut short) R 34")))
	require.Zero(t, noThread.Stat())
	require.Equal(t, Thread(os.Getppid()), self.Stat().Parent)
}

func TestOnlyJobControlCountsAsStopping(t *testing.T) {
	const stop, interrupt = 1 << (unix.SIGTSTP - 1), 1 << (unix.SIGINT - 1)
	for _, c := range []struct {
		pending, blocked, caught uint64
		want                     bool
	}{
		{want: true},
		{pending: stop, want: true},
		{pending: stop, caught: stop},
		{pending: stop | interrupt},
		{pending: stop | interrupt, blocked: interrupt, want: true},
	} {
		text := fmt.Sprintf("Name:\tcat\nSigPnd:\t0\nShdPnd:\t%016x\nSigBlk:\t%016x\nSigIgn:\t0\nSigCgt:\t%016x\n", c.pending, c.blocked, c.caught)
		require.Equal(t, c.want, status(text).isOnlyStopping(), "%+v", c)
	}
	require.False(t, noThread.IsOnlyStopping())
}

func TestASearchFindsOnlyDescriptorsThatCanWrite(t *testing.T) {
	open := func(path string, flags int) *os.File {
		file, err := os.OpenFile(path, flags, 0o600)
		require.NoError(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	path := filepath.Join(t.TempDir(), "f")
	var st unix.Stat_t
	require.NoError(t, unix.Fstat(int(open(path, os.O_CREATE).Fd()), &st))
	thorough := true
	search := Search{File: FileID{st.Dev, st.Ino}, Thorough: func() bool { return thorough }, Hint: new(atomic.Pointer[string])}
	require.Equal(t, NotFound, search.In(self))
	require.Equal(t, NoDescriptors, search.In(noThread))

	for range 100 {
		open(os.DevNull, os.O_RDONLY)
	}
	writer := open(path, os.O_WRONLY)
	thorough = false
	require.Equal(t, NotFound, search.In(self))
	thorough = true
	require.Equal(t, Found, search.In(self))
	thorough = false
	require.Equal(t, Found, search.In(self), "by the hint")
	writer.Close()
	require.Equal(t, NotFound, search.In(self))
}
