package closes

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
)

var self = proc.Thread(os.Getpid())

// fakeQueue calls a function at each round trip.
type fakeQueue func() bool

func (q fakeQueue) RoundTrip() bool { return q() }

type freshDraft struct{}

func (freshDraft) FlushedEarly() bool { return false }

// shell is a process that waits for the end of its input, and then runs a script.
type shell struct {
	*exec.Cmd
	thread proc.Thread
	resume func() error
}

func startShell(t *testing.T, script string, inherits ...*os.File) shell {
	cmd := exec.Command("sh", "-c", "read line; "+script)
	cmd.ExtraFiles = inherits
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait() // most scripts fail on purpose
	})
	return shell{cmd, proc.Thread(cmd.Process.Pid), input.Close}
}

// exit runs the script and leaves the process a zombie, which /proc shows as it does one that is exiting.
func (s shell) exit(t *testing.T) {
	require.NoError(t, s.resume())
	require.NoError(t, unix.Waitid(unix.P_PID, s.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil))
}

// newJudge closes the judge's cached pidfd, which a mount keeps for good. Left open, they
// would push a later test's file past the descriptors that a quick search looks at.
func newJudge(t *testing.T) *Judge {
	judge := NewJudge(nil)
	t.Cleanup(func() {
		if judge.pidfds.process != proc.Unknown {
			require.NoError(t, unix.Close(judge.pidfds.pidfd))
		}
	})
	return judge
}

// openPut follows a put of a file that no process has open.
func openPut(t *testing.T, opener proc.Thread) *File {
	f := new(File)
	f.Init(newJudge(t), 7, opener, true)
	f.WatchExit()
	t.Cleanup(f.Close)
	return f
}

func verdictOn(t *testing.T, f *File, closer proc.Thread) Verdict {
	f.NoteFlush()
	c, mayBeLast := f.NoteClose(closer)
	require.True(t, mayBeLast)
	verdict, inTime := f.Inspect(c, freshDraft{}, []proc.Thread{f.Opener()}, func(Verdict) {})
	require.True(t, inTime)
	return verdict
}

// stuckDraft holds up a look in /proc until it is closed.
type stuckDraft chan struct{}

func (d stuckDraft) FlushedEarly() bool {
	<-d
	return false
}

func TestACloseIsAnsweredWhileTheLookWaitsForThat(t *testing.T) {
	for isPut, want := range map[bool]Verdict{false: MayBeLast, true: WriterMayHaveFailed} {
		synctest.Test(t, func(t *testing.T) {
			f, draft := new(File), make(stuckDraft)
			f.Init(newJudge(t), 7, self, isPut)
			var answers []Verdict
			_, inTime := f.Inspect(Close{Thread: self, ByOpener: true}, draft, []proc.Thread{self}, func(v Verdict) {
				close(draft)
				time.Sleep(time.Second)
				answers = append(answers, v)
			})
			require.False(t, inTime)
			require.Equal(t, []Verdict{want}, answers)
		})
	}
}

func TestAChildsCloseIsNotTheLastUntilTheOpenerHasClosed(t *testing.T) {
	f, child := openPut(t, self), startShell(t, "").thread
	_, mayBeLast := f.NoteClose(child)
	require.False(t, mayBeLast)
	c, mayBeLast := f.NoteClose(self)
	require.True(t, mayBeLast)
	require.True(t, c.ByOpener)
	c, mayBeLast = f.NoteClose(child)
	require.True(t, mayBeLast)
	require.False(t, c.ByOpener)
}

func TestACloseIsNotTheLastWhileADescriptorIsSeen(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "f"))
	require.NoError(t, err)
	var st unix.Stat_t
	require.NoError(t, unix.Fstat(int(file.Fd()), &st))
	judge, f := newJudge(t), new(File)
	judge.SetDevice(st.Dev)
	f.Init(judge, block.Ino(st.Ino), self, true)
	require.Equal(t, StillOpen, verdictOn(t, f, self))

	child := startShell(t, "", file)
	require.NoError(t, file.Close())
	require.Equal(t, StillOpen, verdictOn(t, f, child.thread))
	child.exit(t)
	require.Equal(t, MayBeLast, verdictOn(t, f, child.thread))
}

func TestAPutFailsIfItsWriterIsKilled(t *testing.T) {
	for script, failed := range map[string]bool{"exit 0": false, "exit 128": false, "exit 143": true, "kill -9 $$": true} {
		writer := startShell(t, script)
		f := openPut(t, writer.thread)
		require.NoError(t, f.Failure(false), "it is still running")
		writer.exit(t)
		verdict, failure := MayBeLast, error(nil)
		if failed {
			verdict, failure = WriterFailed, ErrWriterFailed
		}
		require.Equal(t, failure, f.Failure(false), script)
		require.Equal(t, verdict, verdictOn(t, f, writer.thread), script)
		require.NoError(t, f.Failure(true), "the verdict on the last close stands")
	}
}

func TestAPutThatWasNeverClosedFailsIfItsWritersEndIsUnknown(t *testing.T) {
	const gone = 1 << 30
	f := openPut(t, gone)
	require.Equal(t, errWriterGone, f.Failure(false))
	f.NoteFlush()
	require.NoError(t, f.Failure(false))
	f.exit.noteHidden(hiddenAfterSignal)
	require.Equal(t, ErrWriterFailed, f.Failure(true))
}

func TestOnlyAVisibleThreadMayPut(t *testing.T) {
	judge := newJudge(t)
	require.NoError(t, judge.CheckPut(self))
	require.Equal(t, ErrInvisibleWriter, judge.CheckPut(proc.Unknown))

	writer := startShell(t, "")
	require.NoError(t, unix.Close(judge.pidfds.open(writer.thread)))
	require.True(t, judge.pidfds.covers(writer.thread))
	require.NoError(t, writer.resume())
	_ = writer.Wait() // its read has failed
	require.Equal(t, ErrInvisibleWriter, judge.CheckPut(writer.thread))
}

func TestTheBarrierFindsAReleaseThatWasQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, trips, queued := new(File), 0, false
		f.Init(NewJudge(NewBarrier(fakeQueue(func() bool {
			if trips++; queued {
				f.BeginRelease()
			}
			return true
		}), 256)), 7, self, false)
		require.False(t, f.Released())
		queued = true
		require.True(t, f.Released())
		require.True(t, f.Released())
		require.Equal(t, 2, trips)
	})
}

func TestTheBarrierGoesRoundAgainWhileTheKernelMayHoldRequestsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b *Barrier
		trips := 0
		b = NewBarrier(fakeQueue(func() bool {
			if trips++; trips == 3 {
				b.EndBackground()
			}
			return true
		}), 2)
		b.BeginBackground()
		require.False(t, b.Pass(func() bool { return false }))
		require.Equal(t, 4, trips)
	})
}

func TestEverythingHasArrivedOnceTheMountHasGone(t *testing.T) {
	require.True(t, NewBarrier(fakeQueue(func() bool { return false }), 256).Pass(func() bool { return false }))
}
