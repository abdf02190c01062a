package fs

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// process is a thread's id, as a request gives it: 0 for one in another pid
// namespace. Whatever cannot be found out about it is taken to be false.
type process uint32

type fileID struct{ device, ino uint64 }

func (p process) path(name string) string {
	return "/proc/" + strconv.FormatUint(uint64(p), 10) + "/" + name
}

// holds reports whether one of the process's lowest descriptors can write a
// file, and whether it seems to have none at all, as when it is exiting.
func (p process) holds(file fileID) (holds, dying bool) {
	dir, err := unix.Open(p.path("fd"), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, true
	}
	defer func() { _ = unix.Close(dir) }()
	// Room for 64: a shell keeps its descriptors low, and a server with
	// thousands must not pay for each of them at every close.
	var listing [66 * 24]byte
	n, _ := unix.Getdents(dir, listing[:])
	_, _, descriptors := unix.ParseDirent(listing[:max(n, 0)], -1, nil)
	for _, fd := range descriptors {
		// DONT_SYNC asks no filesystem's daemon, and so not this one.
		var target unix.Statx_t
		if unix.Statx(dir, fd, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &target) != nil ||
			file != (fileID{unix.Mkdev(target.Dev_major, target.Dev_minor), target.Ino}) {
			continue
		}
		var link unix.Stat_t // its mode is that of the open
		if unix.Fstatat(dir, fd, &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0 {
			return true, false
		}
	}
	return false, len(descriptors) == 0
}

// leader returns the process that a thread belongs to.
func (p process) leader() process {
	if p == 0 || unix.Tgkill(int(p), int(p), 0) == nil { // signal 0 only asks
		return p
	}
	if ids := p.status("Tgid"); len(ids) == 1 {
		return process(ids[0])
	}
	return p
}

// status returns the numbers on a line of /proc/PID/status.
func (p process) status(line string) (numbers []uint32) {
	text, _ := os.ReadFile(p.path("status"))
	_, text, _ = bytes.Cut(text, []byte("\n"+line+":"))
	text, _, _ = bytes.Cut(text, []byte("\n"))
	for field := range bytes.FieldsSeq(text) {
		if n, err := strconv.ParseUint(string(field), 10, 32); err == nil {
			numbers = append(numbers, uint32(n))
		}
	}
	return numbers
}

// Fields of /proc/PID/stat, numbered as in proc_pid_stat(5).
const (
	statParent   = 4
	statFlags    = 9
	statExitCode = 52
)

func (p process) parent() process { return process(p.stat()(statParent)) }

// killed reports whether an exiting thread's process was ended by a signal. The
// flag alone would not do: one thread's exit ends the others with SIGKILL.
func (p process) killed() bool {
	const pfSignaled, signalMask = 0x400, 0x7f
	field := p.stat()
	return field(statFlags)&pfSignaled != 0 && field(statExitCode)&signalMask != 0
}

func (p process) stat() func(field int) uint64 {
	const firstAfterName = 3
	text, _ := os.ReadFile(p.path("stat"))
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	return func(field int) uint64 {
		if field-firstAfterName >= len(fields) {
			return 0
		}
		value, _ := strconv.ParseUint(string(fields[field-firstAfterName]), 10, 64)
		return value
	}
}
