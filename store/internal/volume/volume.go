// Package volume does the store's I/O. A Volume is a directory of files, on a disk or in
// a tmpfs. It knows nothing of versions, budgets or eviction.
//
// Invariants:
//   - Every call goes through the descriptor of the volume's root, so none can land on
//     whatever has that path after the disk is unmounted or mounted over.
//   - Every call by name is timed, so that Hung can answer without touching the disk.
//   - A failed call only asks for a probe, through Failures. Whoever owns the volume
//     decides whether it is still fit for use.
//
// The only lock is the watchdog's, and nothing is called with it held.
package volume

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// ErrClosed is the cause of every failed call on a volume that has been closed.
var ErrClosed = errors.New("the disk is out of service")

// Volume is a directory of copies: one disk, or a part of the memory tier.
type Volume struct {
	Watchdog
	tier     block.Tiers
	dir      string // for messages, and a real path only for a disk
	root     *os.File
	rootConn syscall.RawConn
	onClose  func() error
	failures chan struct{}

	leasesTested atomic.Bool
	exactLeases  atomic.Bool

	tmpfsSize int64 // as it was mounted
	shrunk    atomic.Bool
}

func newVolume(tier block.Tiers, dir string, root int, onClose func() error) *Volume {
	v := &Volume{tier: tier, dir: dir, root: os.NewFile(uintptr(root), dir), onClose: onClose, failures: make(chan struct{}, 1)}
	v.rootConn, _ = v.root.SyscallConn() // fails only for a nil file
	return v
}

// Flags of a directory, as chattr sets them.
const (
	// With FS_TOPDIR_FL ext4 gives each subdirectory an inode group of its own.
	// Otherwise every new file waits for a search past all that were just deleted.
	spreadSubdirs = 0x20000
	// FS_NOATIME_FL is inherited, and saves each read by the kernel a look at the clock.
	noAccessTimes = 0x80
)

// OpenDisk opens a directory as a volume of the disk tier. Close calls onClose.
func OpenDisk(dir string, onClose func() error) (*Volume, error) {
	root, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	trySetFlag(root, spreadSubdirs)
	trySetFlag(root, noAccessTimes)
	return newVolume(block.Disk, dir, root, onClose), nil
}

// trySetFlag sets a flag that is only for speed, and that some filesystems refuse.
func trySetFlag(dir int, flag uint32) {
	if flags, err := unix.IoctlGetUint32(dir, unix.FS_IOC_GETFLAGS); err == nil && flags&flag == 0 {
		_ = unix.IoctlSetPointerInt(dir, unix.FS_IOC_SETFLAGS, int(flags|flag))
	}
}

// Tier returns the tier that the volume belongs to.
func (v *Volume) Tier() block.Tiers { return v.tier }

// String names the volume in messages.
func (v *Volume) String() string { return v.dir }

// atRoot makes a timed call with the descriptor of the root, which Close cannot take away
// meanwhile. It repeats the call after EINTR, because some filesystems let the Go
// runtime's signals interrupt calls.
func (v *Volume) atRoot(call func(root int) error) error {
	return v.Time(func() (err error) {
		if v.rootConn.Control(func(fd uintptr) {
			for err = call(int(fd)); errors.Is(err, unix.EINTR); {
				err = call(int(fd))
			}
		}) != nil {
			return ErrClosed
		}
		return err
	})
}

// Statfs describes the volume's filesystem, and fails if that is read-only.
func (v *Volume) Statfs() (st unix.Statfs_t, err error) {
	err = v.atRoot(func(root int) error { return unix.Fstatfs(root, &st) })
	if err == nil && st.Flags&unix.ST_RDONLY != 0 {
		err = unix.EROFS
	}
	return st, v.NoteFailure(err)
}

// Close lets go of the directory, so that its filesystem can be unmounted.
func (v *Volume) Close() error { return errors.Join(v.root.Close(), v.onClose()) }
