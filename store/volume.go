package store

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dustin/go-humanize"

	"github.com/blockfs/blockfs/internal/block"
)

const pageSize = 4096

var errClosed = errors.New("the disk is out of service")

// volume is a directory of copies: one disk, or a part of the memory tier.
type volume struct {
	*account
	tier     block.Tiers
	path     string // for messages; the memory tier may have no real one
	root     *os.File
	rootConn syscall.RawConn
	doubts   chan<- struct{} // see doubt
	cleanUp  func() error
	calls    callTimer
	loans    loans

	spare, spareInodes int64 // of the filesystem, which are left to others
	rootReserve        int64 // bytes of it that only root may use
	holdsCatalog       bool  // it does
	keepsReserve       bool  // see keepsRootReserve
	leasesTried        bool  // only for tryLeases
	exactLeases        atomic.Bool

	// Store.mu guards these.
	lost      error       // why the disk was taken out of service
	kept      []KeptDraft // found on it, and not yet dealt with
	aside     asides
	measured  measurement
	undeleted []place // thrown away while it hung
}

func (s *Store) newVolume(tier block.Tiers, path string, a *account) *volume {
	v := &volume{account: a, tier: tier, path: path, cleanUp: func() error { return nil }}
	v.loans.store, v.loans.vol, v.loans.byInode = s, v, map[uint64]*loan{}
	return v
}

func (v *volume) setRoot(fd int) {
	v.root = os.NewFile(uintptr(fd), v.path)
	v.rootConn, _ = v.root.SyscallConn() // fails only for no file
}

// atRoot makes a call with the directory's descriptor, which close cannot take
// from under it. Some filesystems let the runtime's signals interrupt calls.
func (v *volume) atRoot(call func(root int) error) error {
	return v.calls.time(func() (err error) {
		if v.rootConn.Control(func(fd uintptr) {
			for err = call(int(fd)); errors.Is(err, unix.EINTR); {
				err = call(int(fd))
			}
		}) != nil {
			return errClosed
		}
		return err
	})
}

// statfs fails for a filesystem that cannot be written.
func (v *volume) statfs() (st unix.Statfs_t, err error) {
	err = v.atRoot(func(root int) error { return unix.Fstatfs(root, &st) })
	if err == nil && st.Flags&unix.ST_RDONLY != 0 {
		err = unix.EROFS
	}
	return st, v.doubt(err)
}

func (v *volume) close() error {
	v.loans.close()
	return errors.Join(v.root.Close(), v.cleanUp())
}

func stat(file *os.File) (unix.Stat_t, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &st)
	return st, os.NewSyscallError("fstat", err)
}

// pages is what size bytes count for. Even an empty file takes an inode.
func pages(size int64) int64 { return max((size+pageSize-1)/pageSize, 1) * pageSize }

// footprint is what a file counts for: holes and bookkeeping are free.
func footprint(st *unix.Stat_t) int64 { return pages(min(st.Size, st.Blocks*512)) }

// footprintAfter is the most that a file counts for after a change that ends at an
// offset, and fills so many bytes.
func footprintAfter(st *unix.Stat_t, end, fills int64) int64 {
	return pages(min(max(st.Size, end), st.Blocks*512+fills))
}

func bytesOf(size int64) string { return humanize.IBytes(uint64(size)) }
