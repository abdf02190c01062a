package volume

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

const (
	// SharedMemory has the memory tier of a user who may not mount a tmpfs.
	SharedMemory = "/dev/shm"
	// tmpfsName stands in messages for the path of a tmpfs, which has none.
	tmpfsName = "memory"
	// shrinkSlack is what the files in a tmpfs may still grow by while it is being shrunk.
	shrinkSlack = 4 << 20
)

// MountTmpfs returns a volume in a new tmpfs, with huge pages if the kernel has them.
// The tmpfs is attached to no directory. So no other process can see it, and the kernel
// frees it when this one ends, however it ends.
func MountTmpfs(size int64) (v *Volume, hugePages bool, err error) {
	root, err := mountTmpfs(size, "within_size")
	if hugePages = err == nil; !hugePages {
		if root, err = mountTmpfs(size, "never"); err != nil {
			return nil, false, err
		}
	}
	v = newVolume(block.Memory, tmpfsName, root, func() error { return nil })
	v.tmpfsSize = size
	return v, hugePages, nil
}

func mountTmpfs(size int64, huge string) (root int, err error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(config) }()
	err = errors.Join(
		unix.FsconfigSetString(config, "size", strconv.FormatInt(size, 10)),
		unix.FsconfigSetString(config, "mode", "0700"),
		unix.FsconfigSetString(config, "huge", huge),
		unix.FsconfigCreate(config),
	)
	if err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOATIME)
}

// OpenSharedMemory returns a volume in an empty directory of SharedMemory, which Close
// deletes. It first deletes whatever an earlier run left under that name.
func OpenSharedMemory(name string) (*Volume, error) {
	dir := SharedMemory + "/" + name
	remove := func() error { return os.RemoveAll(dir) }
	err := remove()
	if err == nil {
		err = statedir.Make(dir)
	}
	var root int
	if err == nil {
		root, err = unix.Open(dir, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("memory tier: %w", err)
	}
	return newVolume(block.Memory, dir, root, remove), nil
}

// StopGrowth shrinks a tmpfs to about what it holds, so that further writes get ENOSPC.
// If its files grow too fast for that, the next call may succeed.
func (v *Volume) StopGrowth() {
	if v.shrunk.Load() {
		return
	}
	st, err := v.Statfs()
	used := int64(st.Blocks-st.Bfree) * st.Bsize
	v.shrunk.Store(err == nil && v.resize(min(used+shrinkSlack, v.tmpfsSize)) == nil)
}

// AllowGrowth undoes StopGrowth, and must not run beside it.
func (v *Volume) AllowGrowth() error {
	if !v.shrunk.Load() {
		return nil
	}
	err := v.resize(v.tmpfsSize)
	v.shrunk.Store(err != nil)
	return err
}

func (v *Volume) resize(size int64) error {
	return v.atRoot(func(root int) error {
		config, err := unix.Fspick(root, "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(config) }()
		return errors.Join(unix.FsconfigSetString(config, "size", strconv.FormatInt(size, 10)), unix.FsconfigReconfigure(config))
	})
}
