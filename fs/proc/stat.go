package proc

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Stat is part of /proc/PID/stat: see proc_pid_stat(5). It is zero if that cannot be read.
type Stat struct {
	Exists, Running, Zombie bool
	Exiting                 bool // the thread has begun to exit
	Signalled               bool // a signal has made it exit
	Parent                  Thread
	// ExitStatus is set once the thread is exiting, if Thread.ShowsExitStatus.
	ExitStatus syscall.WaitStatus
}

// Stat reads the thread's state.
func (t Thread) Stat() Stat { return readStat(t.path("stat")) }

func readStat(path string) Stat {
	text, _ := os.ReadFile(path)
	return parseStat(text)
}

func parseStat(text []byte) Stat {
	const (
		state, parent, flags, exitCode = 3, 4, 9, 52 // the numbers of fields
		pfExiting, pfSignaled          = 0x4, 0x400
	)
	// The state follows the command's name, which can itself hold spaces and parentheses.
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= exitCode-state {
		return Stat{}
	}
	number := func(field int) uint64 {
		value, _ := strconv.ParseUint(string(fields[field-state]), 10, 64)
		return value
	}
	return Stat{
		Exists: true, Running: fields[0][0] == 'R', Zombie: fields[0][0] == 'Z',
		Exiting: number(flags)&pfExiting != 0, Signalled: number(flags)&pfSignaled != 0,
		Parent: Thread(number(parent)), ExitStatus: syscall.WaitStatus(number(exitCode)),
	}
}

// ShowsExitStatus reports whether this process may trace the thread. If it may not, /proc
// gives the thread's exit status as 0, and refuses to follow its links. It is also true
// of a thread that has gone.
func (t Thread) ShowsExitStatus() bool {
	_, err := os.Readlink(t.path("cwd"))
	return !errors.Is(err, os.ErrPermission)
}

// OtherThreadsAsleep reports whether every thread of this process but the caller's is asleep.
func OtherThreadsAsleep() bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const tasks = "/proc/self/task/"
	threads, err := os.ReadDir(tasks)
	self := strconv.Itoa(unix.Gettid())
	return err == nil && Mounted() && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		return thread.Name() != self && readStat(tasks+thread.Name()+"/stat").Running
	})
}
