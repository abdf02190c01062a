package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// standIn returns a node whose process is a shell script, and mounts nothing.
func standIn(t *testing.T, script string) *Node {
	n := NewNode(Config{
		Name: "a", Dir: t.TempDir(), Command: []string{"sh", "-c", script},
		Poller: harness.Poller{Timeout: time.Minute, Interval: time.Millisecond},
	})
	t.Cleanup(func() { assert.NoError(t, n.Kill()) })
	return n
}

func TestCommandLine(t *testing.T) {
	line := func(cfg Config) string {
		cfg.Program, cfg.Name, cfg.Dir = "blockfs", "b", "/w"
		return strings.Join(NewNode(cfg).commandLine(), " ")
	}
	assert.Equal(t, "blockfs mount /w/b --name b --state-dir /w/b.state --secret-file /w/secret --foreground --host b --join there --master",
		line(Config{Join: "there", Flags: []string{"--master"}}))
	assert.Equal(t, "nsenter --net=/ns blockfs mount /w/b --name b --state-dir /disk --secret-file /key --listen here",
		line(Config{NetNS: "/ns", StateDir: "/disk", SecretFile: "/key", Listen: "here", SameHost: true, Launcher: new(harness.Launcher)}))
}

func TestNodeFreezesStopsAndStartsAgain(t *testing.T) {
	n := standIn(t, "exec sleep 600")
	for _, stop := range []func() error{n.Terminate, n.Kill} {
		require.NoError(t, n.Launch())
		pid := n.PID()
		require.NoError(t, n.Launch())
		assert.Equal(t, pid, n.PID(), "a second launch starts nothing")

		require.NoError(t, n.Freeze())
		require.NoError(t, n.Thaw())
		require.NoError(t, stop())
		assert.ErrorIs(t, unix.Kill(pid, 0), unix.ESRCH)
		assert.Error(t, n.CheckRunning())
	}
	assert.True(t, n.Log().IsEmpty())
}

func TestStartReportsAnExitWithItsLog(t *testing.T) {
	n := standIn(t, "echo blockfs: error: no secret >&2; exit 1")
	assert.ErrorContains(t, n.Start(), "no secret")
	assert.Zero(t, n.PID())
	assert.False(t, n.Log().IsEmpty())
}

func TestLogTellsCrashesFromErrors(t *testing.T) {
	filler := strings.Repeat("12:00 WARN slow\n", 2*excerptLines)
	log := Log(filler + "12:01 ERROR no disk\n")
	assert.Empty(t, log.Crashes())
	assert.Equal(t, []string{"12:01 ERROR no disk"}, log.Errors())
	assert.True(t, strings.HasSuffix(log.Excerpt(), "no disk\n"))

	log += Log("panic: nil map\n" + filler)
	assert.Equal(t, []string{"panic: nil map"}, log.Crashes())
	assert.True(t, strings.HasPrefix(log.Excerpt(), "panic: nil map\n"))
	assert.Equal(t, excerptLines, strings.Count(log.Excerpt(), "\n"))
}

func TestDiskSortsItsFiles(t *testing.T) {
	disk := Disk(t.TempDir())
	create := func(name string) []string {
		path := filepath.Join(disk.BlocksDir(), name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		return []string{path}
	}
	copies, kept, conflicts := create("0f/version"), create("kept/draft"), create("conflicts/draft")
	create("disk.json")
	assert.Equal(t, copies, disk.Copies())
	assert.Equal(t, kept, disk.KeptDrafts())
	assert.Equal(t, conflicts, disk.Conflicts())
	assert.Len(t, disk.All(), 3)
}
