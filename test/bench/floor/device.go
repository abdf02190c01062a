package main

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The ioctls of passthrough, from linux/fuse.h.
const (
	backingOpen  = 0x4010e501
	backingClose = 0x4004e502
)

// A device is the descriptor of /dev/fuse for one mount.
type device int

func mountDevice(dir string) device {
	fd := must(unix.Open("/dev/fuse", unix.O_RDWR|unix.O_NONBLOCK, 0))
	check(unix.Mount("floor", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,default_permissions", fd)))
	return device(fd)
}

// read returns nothing if no request is queued.
func (d device) read(buffer []byte) []byte {
	n, err := unix.Read(int(d), buffer)
	if errors.Is(err, unix.EAGAIN) {
		return nil
	}
	return buffer[:must(n, err)]
}

func (d device) reply(message []byte) {
	_, _ = unix.Write(int(d), message) // fails if the caller has gone
}

// register gives the kernel a backing file, and returns its id.
func (d device) register(fd int) int32 {
	id, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(d), backingOpen, uintptr(unsafe.Pointer(&fuse.BackingMap{Fd: int32(fd)})))
	if errno != 0 {
		check(fmt.Errorf("passthrough: %w", errno))
	}
	return int32(id)
}

func (d device) unregister(id int32) { check(unix.IoctlSetPointerInt(int(d), backingClose, int(id))) }
