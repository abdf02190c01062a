package mount

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/control"
)

const devicePath = "/dev/fuse"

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
	file, err := os.OpenFile(devicePath, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("FUSE is not available (load the fuse module, or give the container %s): %w", devicePath, err)
	}
	return file.Close()
}

// State says whether blockfs is mounted on a directory.
type State int

// The states.
const (
	Absent State = iota
	Live
	Dead // its node has been killed
)

// StateOf takes a directory, given with no symlinks. A mount that another covers does not count.
func StateOf(dir string) (State, error) {
	_, state, err := topMount(dir)
	return state, err
}

func topMount(dir string) (identity, State, error) {
	id, err := mountAt(dir)
	if err != nil {
		return id, Absent, nil // CheckEmpty says what is wrong with the directory
	}
	if path, err := id.path(); path != dir {
		return id, Absent, err
	}
	// The kernel always passes this request on, and a live node answers it without its master.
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
