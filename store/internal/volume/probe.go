package volume

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
)

// probeName is the file that tests of a volume make and delete.
const probeName = "probe"

// diskFaults are the errors that tell of the device or the filesystem.
var diskFaults = []error{unix.EIO, unix.EROFS, unix.EUCLEAN, unix.EBADMSG, unix.ENXIO, unix.ENODEV, unix.ENOTCONN, unix.ESTALE}

// IsDiskFault reports whether an error tells of the device or the filesystem, and not of the request.
func IsDiskFault(err error) bool {
	return slices.ContainsFunc(diskFaults, func(fault error) bool { return errors.Is(err, fault) })
}

// NoteFailure signals Failures unless err is nil, and returns err.
func (v *Volume) NoteFailure(err error) error {
	if err != nil {
		task.Offer(v.failures, struct{}{})
	}
	return err
}

// Failures signals that a call has failed, and the volume should be probed. One failure
// may be one file's, so it does not show that the disk is bad.
func (v *Volume) Failures() <-chan struct{} { return v.failures }

// CheckMounted fails for a disk that has been removed, unmounted, mounted over or made
// read-only. It looks for a file that is always there, and needs nothing of the device.
func (v *Volume) CheckMounted(marker string) error {
	file := v.Path(marker)
	var byPath unix.Stat_t
	byRoot, err := file.Stat()
	if err == nil {
		err = file.wrap("stat", unix.Stat(file.String(), &byPath))
	}
	switch {
	case errors.Is(err, os.ErrNotExist), err == nil && (byRoot.Dev != byPath.Dev || byRoot.Ino != byPath.Ino):
		return errors.New("is missing: it has been removed or unmounted")
	case err != nil:
		return err
	}
	_, err = v.Statfs()
	return err
}

// ProbeWrite creates, writes, syncs and deletes a file. A disk that is only full passes.
func (v *Volume) ProbeWrite() error {
	err := v.Time(v.writeProbeFile)
	if err != nil && block.KindOf(err) == block.ErrNoSpace {
		return nil
	}
	return err
}

func (v *Volume) writeProbeFile() error {
	probe := v.Path(probeName)
	file, err := probe.Open(unix.O_WRONLY | unix.O_CREAT)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(probeName); err == nil {
		err = file.Sync()
	}
	file.Close()
	if removal := probe.Remove(); err == nil {
		err = removal
	}
	return err
}
