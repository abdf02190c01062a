package wal

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/statedir"
)

// Dir is the directory of a log. Tests supply one whose power they can cut.
type Dir interface {
	// Open takes the flags of os.OpenFile.
	Open(name string, flags int) (File, error)
	List() ([]string, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the changes to the directory's names durable.
	Sync() error
	// Free returns what is left on the filesystem.
	Free() (bytes int64, inodes uint64, err error)
	// SegmentSize is the space that is allocated for each segment.
	SegmentSize() int64
}

// File is a file in a Dir.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Allocate gives the file at least this size, and disk space for all of it.
	Allocate(size int64) error
	// Sync makes the file's bytes and size durable.
	Sync() error
}

// Path is a Dir on a real filesystem.
type Path string

func (p Path) join(name string) string { return filepath.Join(string(p), name) }

// Open implements Dir.
func (p Path) Open(name string, flags int) (File, error) {
	file, err := os.OpenFile(p.join(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// List implements Dir.
func (p Path) List() (names []string, _ error) {
	entries, err := os.ReadDir(string(p))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// Rename implements Dir.
func (p Path) Rename(from, to string) error { return os.Rename(p.join(from), p.join(to)) }

// Remove implements Dir.
func (p Path) Remove(name string) error { return os.Remove(p.join(name)) }

// Sync implements Dir.
func (p Path) Sync() error { return statedir.SyncDir(string(p)) }

// Free implements Dir.
func (p Path) Free() (bytes int64, inodes uint64, err error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(p), &disk); err != nil {
		return 0, 0, err
	}
	if disk.Files == 0 { // btrfs counts no inodes
		disk.Ffree = math.MaxUint64
	}
	return int64(disk.Bavail) * disk.Bsize, disk.Ffree, nil
}

// SegmentSize implements Dir. Four spares of this size make 18 MiB.
func (Path) SegmentSize() int64 { return 4<<20 + 512<<10 }

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func (f osFile) Allocate(size int64) error {
	err := f.call("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// This filesystem cannot set space aside, so the file gets only its size.
	if now, err := f.Size(); err != nil || now >= size {
		return err
	}
	return f.Truncate(size)
}

func (f osFile) Sync() error { return f.call("sync", unix.Fdatasync) }

// call makes a system call on the file, again if a signal interrupts it.
func (f osFile) call(name string, syscall func(fd int) error) error {
	for {
		if err := syscall(int(f.Fd())); err == nil {
			return nil
		} else if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}

// withFile opens a file for reading while a function runs.
func withFile(dir Dir, name string, use func(*io.SectionReader) error) error {
	file, err := dir.Open(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(file, 0, size))
}

// removeIf removes the files whose names match.
func removeIf(dir Dir, matches func(name string) bool) error {
	names, err := dir.List()
	for _, name := range names {
		if !matches(name) {
			continue
		}
		if failure := dir.Remove(name); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
