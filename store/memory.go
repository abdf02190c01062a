package store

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
	// memorySlack is room in the tmpfs for huge pages that are only partly used.
	memorySlack  = 16 << 20
	sharedMemory = "/dev/shm"
	memoryName   = "memory" // stands for the path of a tmpfs that has none
)

// openMemory makes the memory tier: a tmpfs of its own, or a directory in
// /dev/shm for a user who may not mount one.
func (s *Store) openMemory(node block.NodeID, budget int64) (*volume, error) {
	v := s.newVolume(block.Memory, memoryName, &account{budget: budget, cached: newQueue(), replicas: newQueue(), staging: map[*Writer]struct{}{}})
	// The node writes here, and may let one draft take a budget more than the others do.
	if root, _, err := mountMemory(laneSize(budget) + budget); err == nil {
		v.setRoot(root)
		s.lanes.size = laneSize(budget)
		return v, nil
	}
	v.path = sharedMemory + "/blockfs-" + string(node)
	v.cleanUp = func() error { return os.RemoveAll(v.path) }
	err := v.cleanUp()
	if err == nil {
		err = statedir.Make(v.path)
	}
	var root int
	if err == nil {
		root, err = unix.Open(v.path, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("memory tier: %w", err)
	}
	v.setRoot(root)
	return v, nil
}

// MemoryProbe is what a memory tier would be.
type MemoryProbe struct {
	SharedDir string // the directory that it would be in, unless it has a tmpfs of its own
	HugePages bool
}

// ProbeMemory finds that out, and keeps nothing.
func ProbeMemory(budget int64) MemoryProbe {
	root, huge, err := mountMemory(laneSize(budget))
	if err != nil {
		return MemoryProbe{SharedDir: sharedMemory}
	}
	_ = unix.Close(root)
	return MemoryProbe{HugePages: huge}
}

// laneSize gives drafts as much again as the budget, because nothing may be
// evicted for one until its size is known.
func laneSize(budget int64) int64 { return 2*budget + memorySlack }

func mountMemory(size int64) (root int, huge bool, err error) {
	if root, err = mountTmpfs(size, "within_size"); err == nil {
		return root, true, nil
	}
	root, err = mountTmpfs(size, "never")
	return root, false, err
}

// mountTmpfs returns the root of a tmpfs that is attached nowhere. No other
// process can see it, and the kernel frees it when this one ends, however it ends.
func mountTmpfs(size int64, huge string) (int, error) {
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

func resizeTmpfs(v *volume, size int64) error {
	return v.atRoot(func(root int) error {
		config, err := unix.Fspick(root, "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(config) }()
		return errors.Join(unix.FsconfigSetString(config, "size", strconv.FormatInt(size, 10)), unix.FsconfigReconfigure(config))
	})
}
