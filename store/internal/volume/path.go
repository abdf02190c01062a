package volume

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// Path is the name of a file or directory on a volume.
type Path struct {
	Volume *Volume
	Name   string // from the volume's root, and at most one directory deep
}

// Path returns the path of a name on the volume.
func (v *Volume) Path(name string) Path { return Path{v, name} }

// String returns the whole path.
func (p Path) String() string { return p.Volume.dir + "/" + p.Name }

// wrap adds the operation and the path to an error, and notes a fault of the disk.
func (p Path) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	if IsDiskFault(err) {
		_ = p.Volume.NoteFailure(err)
	}
	return &fs.PathError{Op: op, Path: p.String(), Err: err}
}

func (p Path) openAt(root, flags int) (fd int, err error) {
	return unix.Openat(root, p.Name, flags|unix.O_CLOEXEC|unix.O_NOATIME, 0o600)
}

// Open is open(2).
func (p Path) Open(flags int) (*os.File, error) {
	var fd int
	err := p.Volume.atRoot(func(root int) (err error) {
		fd, err = p.openAt(root, flags)
		return err
	})
	if err != nil {
		return nil, p.wrap("open", err)
	}
	return os.NewFile(uintptr(fd), p.String()), nil
}

// Stat is stat(2).
func (p Path) Stat() (st unix.Stat_t, err error) {
	err = p.Volume.atRoot(func(root int) error { return unix.Fstatat(root, p.Name, &st, 0) })
	return st, p.wrap("stat", err)
}

// List returns what is in a directory.
func (p Path) List() ([]Path, error) {
	dir, err := p.Open(unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	paths := make([]Path, len(names))
	for i, name := range names {
		paths[i] = Path{p.Volume, path.Join(p.Name, name)}
	}
	return paths, err
}

// makeName runs a call that creates the name. If the name's directory is missing, it
// makes that and runs the call again.
func (p Path) makeName(op string, call func(root int) error) error {
	err := p.Volume.atRoot(call)
	if errors.Is(err, unix.ENOENT) {
		err = p.Volume.atRoot(func(root int) error { return unix.Mkdirat(root, path.Dir(p.Name), 0o700) })
		if err == nil || errors.Is(err, unix.EEXIST) {
			err = p.Volume.atRoot(call)
		}
	}
	return p.Volume.NoteFailure(p.wrap(op, err))
}

// Create makes and opens a new file, and fails if the name is taken.
func (p Path) Create(access int) (*os.File, error) {
	var fd int
	err := p.makeName("create", func(root int) (err error) {
		fd, err = p.openAt(root, access|unix.O_CREAT|unix.O_EXCL)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.String()), nil
}

// LinkTo gives the file a second name on its volume, and fails if that is taken.
func (p Path) LinkTo(to Path) error {
	return to.makeName("link", func(root int) error { return unix.Linkat(root, p.Name, root, to.Name, 0) })
}

// RenameTo moves the file within its volume, replacing any that has the new name.
func (p Path) RenameTo(to Path) error {
	return to.makeName("rename", func(root int) error { return unix.Renameat(root, p.Name, root, to.Name) })
}

// Remove deletes the name, if it exists.
func (p Path) Remove() error {
	if err := p.Volume.atRoot(func(root int) error { return unix.Unlinkat(root, p.Name, 0) }); !errors.Is(err, unix.ENOENT) {
		return p.wrap("remove", err)
	}
	return nil
}

// SetModified sets the file's mtime, in Unix nanoseconds.
func (p Path) SetModified(modified int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(modified)}
	return p.wrap("set times", p.Volume.atRoot(func(root int) error { return unix.UtimesNanoAt(root, p.Name, times, 0) }))
}

// Sync makes a file on disk, and the directories that lead to it, survive a power cut.
func (p Path) Sync() error {
	if p.Volume.tier != block.Disk {
		return nil
	}
	for _, name := range []string{p.Name, path.Dir(p.Name), "."} {
		file, err := p.Volume.Path(name).Open(unix.O_RDONLY)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// SyncData is fdatasync(2), for the open file that has this path.
func (p Path) SyncData(file *os.File) error { return p.wrap("sync", unix.Fdatasync(int(file.Fd()))) }

// IsSyncFailure reports whether an error came from a sync itself, and not from opening a file for one.
func IsSyncFailure(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && failed.Op == "sync"
}

// IsGone reports whether a call failed only because its file or its volume is no longer there.
func IsGone(err error) bool { return errors.Is(err, os.ErrNotExist) || errors.Is(err, ErrClosed) }
