package passthrough

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/layout"
)

// gate makes the kernel ask before it writes chosen files, so that a write which
// bypasses the node can still be refused with ENOSPC. It is a fanotify group for
// pre-content events, which need Linux 6.14, and ext4, XFS or btrfs. The kernel
// asks about reads in the same way, and does not say which it is.
type gate struct {
	group *os.File
	done  chan struct{}
}

// access is a range of a file that the kernel asks about, in whole pages.
type access struct {
	inode          uint64
	offset, length int64
}

// accessEvent is the kernel's fanotify_event_metadata and fanotify_event_info_range.
type accessEvent struct {
	unix.FanotifyEventMetadata
	_              [8]byte
	Offset, Length int64
}

const (
	ignoreAccesses = unix.FAN_MARK_IGNORED_MASK | unix.FAN_MARK_IGNORED_SURV_MODIFY
	denyNoSpace    = unix.FAN_DENY | uint32(unix.ENOSPC)<<unix.FAN_ERRNO_SHIFT
)

// openGate fails if files like the sample cannot have a gate. The gate calls allow, from
// one goroutine, for each access by another process.
func openGate(sample *os.File, allow func(access) bool) (*gate, error) {
	const flags = unix.FAN_CLASS_PRE_CONTENT | unix.FAN_CLOEXEC | unix.FAN_NONBLOCK | unix.FAN_UNLIMITED_QUEUE | unix.FAN_UNLIMITED_MARKS
	fd, err := unix.FanotifyInit(flags, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_LARGEFILE)
	if err != nil {
		return nil, err
	}
	g := &gate{group: os.NewFile(uintptr(fd), "fanotify"), done: make(chan struct{})}
	if err := g.add(sample); err != nil {
		g.group.Close()
		return nil, err
	}
	g.remove(sample)
	go g.serve(allow)
	return g, nil
}

// add puts a file behind the gate, and must come before the kernel opens the file.
// The kernel asks nothing until setAsking.
func (g *gate) add(file *os.File) error {
	err := g.setAsking(file, false)
	if err == nil {
		err = g.mark(file, unix.FAN_MARK_ADD)
	}
	if err != nil {
		g.remove(file)
	}
	return err
}

func (g *gate) setAsking(file *os.File, asking bool) error {
	if asking {
		return g.mark(file, unix.FAN_MARK_REMOVE|unix.FAN_MARK_IGNORED_MASK)
	}
	return g.mark(file, unix.FAN_MARK_ADD|ignoreAccesses)
}

func (g *gate) remove(file *os.File) {
	// Each call fails only if there is nothing left to remove.
	_ = g.mark(file, unix.FAN_MARK_REMOVE)
	_ = g.setAsking(file, true)
}

func (g *gate) mark(file *os.File, flags uint) (err error) {
	conn, _ := g.group.SyscallConn() // fails only for a nil file
	closed := conn.Control(func(group uintptr) {
		err = unix.FanotifyMark(int(group), flags, unix.FAN_PRE_ACCESS, int(file.Fd()), "")
	})
	return errors.Join(closed, err)
}

func (g *gate) serve(allow func(access) bool) {
	defer close(g.done)
	self, buffer := int32(os.Getpid()), make([]byte, layout.PageSize)
	for {
		// Any other failure is of one event, which the kernel then refuses by itself.
		n, err := g.group.Read(buffer)
		if errors.Is(err, os.ErrClosed) {
			return
		}
		var event accessEvent
		for rest := buffer[:n]; binary.Read(bytes.NewReader(rest), binary.NativeEndian, &event) == nil; rest = rest[event.Event_len:] {
			answer := unix.FanotifyResponse{Fd: event.Fd, Response: unix.FAN_ALLOW}
			var st unix.Stat_t
			if event.Pid != self && unix.Fstat(int(event.Fd), &st) == nil && !allow(access{st.Ino, event.Offset, event.Length}) {
				answer.Response = denyNoSpace
			}
			_ = binary.Write(g.group, binary.NativeEndian, answer) // fails if the asker has been killed
			_ = unix.Close(int(event.Fd))
		}
	}
}

// close lets through every access that is waiting, and all later ones.
func (g *gate) close() {
	g.group.Close()
	<-g.done
}
