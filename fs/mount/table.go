package mount

import (
	"errors"
	"os"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// errCovered is the error for a mount that no path leads to, since the kernel unmounts only by path.
var errCovered = errors.New("another mount covers it")

// identity identifies one blockfs mount wherever it is moved. The kernel reuses both
// numbers, but not the device while the filesystem is mounted or open anywhere.
type identity struct {
	mount  uint64
	device uint64
}

// mountAt identifies the topmost mount at a path. It sends no FUSE request, so it
// works on a mount whose node is dead, or is this process.
func mountAt(path string) (identity, error) {
	var st unix.Statx_t
	// With an empty mask, FUSE also answers for another user's private mount.
	// The kernel fills in the mount and the device whatever the mask.
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, 0, &st); err != nil {
		return identity{}, &os.PathError{Op: "statx", Path: path, Err: err}
	}
	return identity{st.Mnt_id, unix.Mkdev(st.Dev_major, st.Dev_minor)}, nil
}

// isBlockfsOn reports whether an entry of a mount table is the blockfs with a device number.
func isBlockfsOn(device uint64, entry *mountinfo.Info) bool {
	return entry.FSType == fsType && unix.Mkdev(uint32(entry.Major), uint32(entry.Minor)) == device
}

// path returns where the mount is now, or "" if it is not a blockfs mount in this namespace.
func (id identity) path() (string, error) {
	entries, err := mountinfo.GetMounts(func(entry *mountinfo.Info) (skip, stop bool) {
		found := uint64(entry.ID) == id.mount && isBlockfsOn(id.device, entry)
		return !found, found
	})
	if len(entries) == 0 {
		return "", err
	}
	return entries[0].Mountpoint, nil
}

// detach unmounts the mount from a path even if it is in use, and never unmounts another.
func (id identity) detach(path string) error {
	if top, err := mountAt(path); err != nil || top != id {
		return errCovered
	}
	err := unix.Unmount(path, unix.MNT_DETACH|unix.MNT_FORCE|unix.UMOUNT_NOFOLLOW)
	if !errors.Is(err, unix.EPERM) {
		return os.NewSyscallError("umount", err)
	}
	return runHelper(helper("-u", "-z", path))
}
