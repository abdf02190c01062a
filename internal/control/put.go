package control

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// Put writes blocks in a directory, and publishes them all if write succeeds, and
// otherwise none. It reports whether they needed writing.
func Put(dir *os.File, names []string, ifMissing bool, write func(files []io.Writer) error) (bool, error) {
	umask := syscall.Umask(0) // the only way to read it is to set it
	syscall.Umask(umask)
	tickets, err := Begin.Call(dir, Beginning{Names: names, Permissions: 0o666 &^ uint32(umask), IfMissing: ifMissing})
	if err != nil || len(tickets) == 0 {
		return false, nameBlock(dir, names[0], err)
	}
	if err := writeAll(dir, names, tickets, write); err != nil {
		_, abandoning := Begin.Call(dir, Beginning{})
		return true, errors.Join(err, abandoning)
	}
	_, err = Commit.Call(dir, None{})
	return true, nameBlock(dir, names[0], err)
}

// nameBlock makes a node's error name the block, where Call has named its directory.
func nameBlock(dir *os.File, name string, err error) error {
	if failure, ok := errors.AsType[*block.Error](err); ok {
		return fmt.Errorf("%q: %w", filepath.Join(dir.Name(), name), failure)
	}
	return err
}

// writeAll opens the puts by their tickets, has them written, and closes them.
func writeAll(dir *os.File, names, tickets []string, write func([]io.Writer) error) (err error) {
	var files []io.Writer
	for i, ticket := range tickets {
		path := filepath.Join(dir.Name(), names[i])
		fd, failure := syscall.Openat(int(dir.Fd()), ticket, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
		if failure != nil {
			return Explain(path, failure)
		}
		file := os.NewFile(uintptr(fd), path)
		defer func() { err = errors.Join(err, file.Close()) }()
		files = append(files, file)
	}
	return write(files)
}
