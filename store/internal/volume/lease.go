package volume

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/layout"
)

// The kernel's file leases, from fcntl(2), show who else has a file open. They have
// nothing to do with the leases that the master grants.

// OpenForWriting reports whether anyone has a file open or mapped for writing.
func OpenForWriting(file *os.File) bool { return leaseRefused(file, unix.F_RDLCK) }

// OpenElsewhere reports whether a file is open or mapped other than through this descriptor.
func OpenElsewhere(file *os.File) bool { return leaseRefused(file, unix.F_WRLCK) }

// leaseRefused asks for a lease, and gives it back at once if it is granted.
func leaseRefused(file *os.File, kind int) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, kind)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}

// HasExactLeases reports whether TestLeases has found that OpenForWriting can be relied
// on here. It cannot on overlayfs, where a mapping holds the file underneath, on NFS, or
// where leases are turned off.
func (v *Volume) HasExactLeases() bool { return v.exactLeases.Load() }

// TestLeases finds the answer for HasExactLeases, unless that is known. After a failure,
// such as a full disk's, the next call tries again. It must not run beside ProbeWrite.
func (v *Volume) TestLeases() {
	if v.leasesTested.Load() {
		return
	}
	// A child that was forked meanwhile would hold the scratch file open until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	exact, err := leasesAreExact(v.Path(probeName))
	v.leasesTested.Store(err == nil)
	v.exactLeases.Store(exact)
}

// leasesAreExact tries whether a scratch file counts as open for writing while only a
// mapping can write it, and no longer once that has gone.
func leasesAreExact(scratch Path) (exact bool, err error) {
	writer, err := scratch.Open(unix.O_RDWR | unix.O_CREAT)
	if err != nil {
		return false, err
	}
	reader, err := scratch.Open(unix.O_RDONLY)
	defer func() { reader.Close(); err = errors.Join(err, scratch.Remove()) }()
	mapping, mapErr := unix.Mmap(int(writer.Fd()), 0, layout.PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	writer.Close()
	if mapErr != nil {
		return false, err
	}
	seen := err == nil && OpenForWriting(reader)
	Unmap(mapping)
	return seen && !OpenForWriting(reader), err
}
