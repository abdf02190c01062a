package store

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// leaseRefused reports whether the kernel refuses a lease on a file: F_RDLCK if
// anyone has it open or mapped for writing, and F_WRLCK if anyone else has at all.
// A lease that is granted is given back at once.
func leaseRefused(file *os.File, kind int) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, kind)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}

// leasesAreExact tries on a scratch file whether a read lease is refused just while
// the file is mapped for writing. It is not so on overlayfs, where a mapping holds
// the file underneath, on NFS, or where leases are turned off.
func leasesAreExact(scratch place) (exact bool, err error) {
	writer, err := scratch.open(unix.O_RDWR | unix.O_CREAT)
	if err != nil {
		return false, err
	}
	reader, err := scratch.open(unix.O_RDONLY)
	defer func() { reader.Close(); err = errors.Join(err, scratch.remove()) }()
	mapping, unmappable := unix.Mmap(int(writer.Fd()), 0, pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	writer.Close()
	if unmappable != nil {
		return false, err
	}
	seen := err == nil && leaseRefused(reader, unix.F_RDLCK)
	unmap(mapping)
	return seen && !leaseRefused(reader, unix.F_RDLCK), err
}

// tryLeases finds out whether drafts on a volume can be lent, unless that is known.
// After a failure, such as a full disk's, the next call tries again.
func (v *volume) tryLeases() {
	if v.leasesTried {
		return
	}
	// A child that was forked meanwhile would hold the scratch file open until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	exact, err := leasesAreExact(place{v, probeName})
	v.leasesTried = err == nil
	v.exactLeases.Store(exact)
}
