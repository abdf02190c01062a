package fs

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/control"
)

const device = "/dev/fuse"

// Prepare checks that a directory, given with no symlinks, can be mounted on.
// It clears what a killed node has left there.
func Prepare(dir string) error {
	if err := CheckDevice(); err != nil {
		return err
	}
	for { // each turn takes away one mount
		switch id, state, err := topMount(dir); {
		case err != nil:
			return err
		case state == Absent:
			return CheckEmpty(dir)
		case state == Live:
			return fmt.Errorf("%s is busy: blockfs is already mounted there", dir)
		default:
			if err := id.detach(dir); err != nil {
				return fmt.Errorf("clear the dead mount on %s: %w", dir, err)
			}
		}
	}
}

// CheckDevice fails if this process cannot talk to the kernel's FUSE.
func CheckDevice() error {
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("FUSE is not available (load the fuse module, or give the container %s): %w", device, err)
	}
	return file.Close()
}

// MountState says whether blockfs is mounted on a directory.
type MountState int

// The states.
const (
	Absent MountState = iota
	Live
	Dead // its node has been killed
)

// MountedOn takes a directory with no symlinks. A mount that another covers does not count.
func MountedOn(dir string) (MountState, error) {
	_, state, err := topMount(dir)
	return state, err
}

func topMount(dir string) (mountID, MountState, error) {
	id, err := mountAt(dir)
	if err != nil {
		return id, Absent, nil // CheckEmpty says what is wrong with the directory
	}
	if path, err := id.path(); path != dir {
		return id, Absent, err
	}
	// A live node answers this without its master, and the kernel never does.
	if _, err := unix.Getxattr(dir, "security."+fsName, nil); control.IsDeadMount(err) {
		return id, Dead, nil
	}
	return id, Live, nil
}

// CheckEmpty fails for anything but an empty directory.
func CheckEmpty(dir string) error {
	point, err := os.OpenFile(dir, unix.O_DIRECTORY, 0)
	if err != nil {
		return fmt.Errorf("mount point: %w", err)
	}
	defer point.Close()
	if _, err := point.Readdirnames(1); !errors.Is(err, io.EOF) {
		return errors.Join(fmt.Errorf("%s is not empty: a mount would hide its files", dir), err)
	}
	return nil
}
