package fs

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// threadStat is part of /proc/PID/stat: see proc_pid_stat(5).
type threadStat struct {
	exists, running, zombie bool
	exiting, signalled      bool
	parent                  process
	status                  syscall.WaitStatus // once it is exiting, if showsStatus
}

func (p process) stat() threadStat { return readStat(p.path("stat")) }

func readStat(path string) threadStat {
	const (
		state, parent, flags, exitCode = 3, 4, 9, 52
		pfExiting, pfSignaled          = 0x4, 0x400
	)
	text, _ := os.ReadFile(path)
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:]) // from the state on
	if len(fields) <= exitCode-state {
		return threadStat{}
	}
	number := func(field int) uint64 {
		value, _ := strconv.ParseUint(string(fields[field-state]), 10, 64)
		return value
	}
	return threadStat{
		exists: true, running: fields[0][0] == 'R', zombie: fields[0][0] == 'Z',
		exiting: number(flags)&pfExiting != 0, signalled: number(flags)&pfSignaled != 0,
		parent: process(number(parent)), status: syscall.WaitStatus(number(exitCode)),
	}
}

// showsStatus reports whether the node may trace the process. If not, /proc gives
// its exit status as 0, and refuses to follow its links.
func (p process) showsStatus() bool {
	_, err := os.Readlink(p.path("cwd"))
	return !errors.Is(err, os.ErrPermission)
}

// statusText is /proc/PID/status.
type statusText []byte

func (p process) statusText() statusText {
	text, _ := os.ReadFile(p.path("status"))
	return text
}

func (text statusText) line(name string) []byte {
	_, line, _ := bytes.Cut(text, []byte("\n"+name+":"))
	line, _, _ = bytes.Cut(line, []byte("\n"))
	return bytes.TrimSpace(line)
}

// status returns the numbers on a line of /proc/PID/status.
func (p process) status(line string) (numbers []uint32) {
	for field := range bytes.FieldsSeq(p.statusText().line(line)) {
		if n, err := strconv.ParseUint(string(field), 10, 32); err == nil {
			numbers = append(numbers, uint32(n))
		}
	}
	return numbers
}

// isOnlyStopping reports whether no signal waits for a thread that would run a
// handler or end it. What interrupted it then was job control, a debugger or a freezer.
func (p process) isOnlyStopping() bool {
	const harmless = 1<<(unix.SIGSTOP-1) | 1<<(unix.SIGTSTP-1) | 1<<(unix.SIGTTIN-1) | 1<<(unix.SIGTTOU-1) |
		1<<(unix.SIGCONT-1) | 1<<(unix.SIGCHLD-1) | 1<<(unix.SIGURG-1) | 1<<(unix.SIGWINCH-1)
	text := p.statusText()
	signals := func(line string) uint64 {
		set, _ := strconv.ParseUint(string(text.line(line)), 16, 64)
		return set
	}
	waiting := (signals("SigPnd") | signals("ShdPnd")) &^ signals("SigBlk") &^ signals("SigIgn")
	return len(text) > 0 && procIsOwn() && waiting&(signals("SigCgt")|^uint64(harmless)) == 0
}
