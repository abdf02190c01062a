package checksum

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// aioContext is a queue of Linux's asynchronous reads: see io_submit(2).
type aioContext uintptr

// aioRequest is struct iocb. Its opcode is left at 0, IOCB_CMD_PREAD, and so is its offset.
type aioRequest struct {
	data           uint64
	_              [12]byte // key, flags, opcode and priority
	fd             uint32
	buffer, length uint64
	_              [24]byte // offset, a reserved field, flags and an eventfd
}

// aioEvent is struct io_event.
type aioEvent struct {
	data, _   uint64
	result, _ int64
}

// aioRead is a read from the start of a file.
type aioRead struct {
	file   *os.File
	buffer []byte // outside Go's heap, since the kernel writes it between system calls
	got    int64  // how many bytes were read; 0 or less if the read failed or never began
}

func newAIOContext(capacity int) (c aioContext, _ error) {
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, uintptr(capacity), uintptr(unsafe.Pointer(&c)), 0); errno != 0 {
		return 0, os.NewSyscallError("io_setup", errno)
	}
	return c, nil
}

// readAll starts some reads, at least one, and waits for those that the kernel has accepted.
// After an error some may still be under way, until close.
func (c aioContext) readAll(reads []aioRead) error {
	requests := make([]*aioRequest, len(reads))
	for i, r := range reads {
		requests[i] = &aioRequest{
			data: uint64(i), fd: uint32(r.file.Fd()), buffer: uint64(uintptr(unsafe.Pointer(&r.buffer[0]))), length: uint64(len(r.buffer)),
		}
	}
	accepted, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, uintptr(c), uintptr(len(requests)), uintptr(unsafe.Pointer(&requests[0])))
	if errno != 0 {
		return nil // it has accepted none
	}
	events := make([]aioEvent, accepted)
	for left := accepted; left > 0; {
		ended, _, errno := unix.Syscall6(unix.SYS_IO_GETEVENTS, uintptr(c), left, left, uintptr(unsafe.Pointer(&events[0])), 0, 0)
		if errno == unix.EINTR {
			continue
		} else if errno != 0 {
			return os.NewSyscallError("io_getevents", errno)
		}
		for _, event := range events[:ended] {
			reads[event.data].got = event.result
		}
		left -= ended
	}
	return nil
}

// close waits for any read that is under way.
func (c aioContext) close() {
	_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, uintptr(c), 0, 0) // fails only for a context that does not exist
}
