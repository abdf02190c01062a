package proc

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// status is the text of /proc/PID/status. It is empty if that cannot be read.
type status []byte

func (t Thread) status() status {
	text, _ := os.ReadFile(t.path("status"))
	return text
}

func (s status) line(name string) []byte {
	_, line, _ := bytes.Cut(s, []byte("\n"+name+":"))
	line, _, _ = bytes.Cut(line, []byte("\n"))
	return bytes.TrimSpace(line)
}

func (s status) numbers(line string) (numbers []uint32) {
	for field := range bytes.FieldsSeq(s.line(line)) {
		if n, err := strconv.ParseUint(string(field), 10, 32); err == nil {
			numbers = append(numbers, uint32(n))
		}
	}
	return numbers
}

func (s status) signals(line string) uint64 {
	set, _ := strconv.ParseUint(string(s.line(line)), 16, 64)
	return set
}

// Groups returns the thread's supplementary groups, which a FUSE request does not carry.
func (t Thread) Groups() []uint32 { return t.status().numbers("Groups") }

// IsOnlyStopping reports whether the thread has no pending signal that would run a handler
// or end it. If its request was interrupted, that was then by job control, a debugger or
// a cgroup freezer.
func (t Thread) IsOnlyStopping() bool { return Mounted() && t.status().isOnlyStopping() }

func (s status) isOnlyStopping() bool {
	// By default these signals stop a thread, continue it or are ignored.
	const harmless = 1<<(unix.SIGSTOP-1) | 1<<(unix.SIGTSTP-1) | 1<<(unix.SIGTTIN-1) | 1<<(unix.SIGTTOU-1) |
		1<<(unix.SIGCONT-1) | 1<<(unix.SIGCHLD-1) | 1<<(unix.SIGURG-1) | 1<<(unix.SIGWINCH-1)
	pending := (s.signals("SigPnd") | s.signals("ShdPnd")) &^ s.signals("SigBlk") &^ s.signals("SigIgn")
	return len(s) > 0 && pending&(s.signals("SigCgt")|^uint64(harmless)) == 0
}
