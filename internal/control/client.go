package control

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// maxLinks is the kernel's own bound on the symlinks in a path.
const maxLinks = 40

// OpenDir opens a directory for commands.
func OpenDir(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, syscall.O_DIRECTORY, 0)
	return dir, Explain(path, err)
}

// OpenParent opens the directory of a block, which need not exist, and returns
// its name there. It follows symlinks.
func OpenParent(path string) (dir *os.File, name string, err error) {
	parent, name := split(follow(path))
	dir, err = OpenDir(parent)
	return dir, name, err
}

// OpenNear opens a directory, or the one that a file is in.
func OpenNear(path string) (*os.File, error) {
	dir, err := OpenDir(path)
	if errors.Is(err, syscall.ENOTDIR) {
		dir, _, err = OpenParent(path)
	}
	return dir, err
}

func follow(path string) string {
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if parent, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = parent + target
		}
		path = target
	}
	return path
}

// split does not clean the path, since .. after a symlink is not what it looks.
func split(path string) (parent, name string) {
	for len(path) > 1 && path[len(path)-1] == '/' {
		path = path[:len(path)-1]
	}
	if parent, name = filepath.Split(path); parent == "" {
		parent = "."
	}
	return parent, name
}

// AwaitPath reports whether a block was published by a deadline, if there is one.
// Its directories need not exist yet either.
func AwaitPath(path string, deadline time.Time) (bool, error) {
	for {
		target := follow(path)
		if info, err := os.Stat(target); err == nil && info.IsDir() {
			return true, nil
		}
		parent, name := split(target)
		dir, err := OpenDir(parent)
		if errors.Is(err, fs.ErrNotExist) && parent != "." {
			if ok, err := AwaitPath(parent, deadline); !ok {
				return false, err
			}
			continue
		} else if err != nil {
			return false, err
		}
		req := Awaiting{Name: name}
		if !deadline.IsZero() {
			req.Deadline = deadline.UnixNano()
		}
		ok, err := Await.Call(dir, req)
		dir.Close()
		if !errors.Is(err, block.ErrNotFound) && (!ok || follow(target) == target) {
			return ok, err
		} // else its directory has gone, or it has come as a symlink
	}
}

// Put writes blocks in a directory, and publishes them all if write succeeds and
// else none. It reports whether they needed writing.
func Put(dir *os.File, names []string, ifMissing bool, write func(files []io.Writer) error) (bool, error) {
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	handles, err := Begin.Call(dir, Beginning{Names: names, Permissions: 0o666 &^ uint32(umask), IfMissing: ifMissing})
	if err != nil || len(handles) == 0 {
		return false, about(dir, names[0], err)
	}
	if err := writeAll(dir, names, handles, write); err != nil {
		_, abandoning := Begin.Call(dir, Beginning{})
		return true, errors.Join(err, abandoning)
	}
	_, err = Commit.Call(dir, None{})
	return true, about(dir, names[0], err)
}

// about has a node's error name a block, not its directory.
func about(dir *os.File, name string, err error) error {
	if failure, ok := errors.AsType[*block.Error](err); ok {
		return fmt.Errorf("%q: %w", filepath.Join(dir.Name(), name), failure)
	}
	return err
}

func writeAll(dir *os.File, names, handles []string, write func([]io.Writer) error) (err error) {
	var files []io.Writer
	for i, handle := range handles {
		path := filepath.Join(dir.Name(), names[i])
		fd, failure := syscall.Openat(int(dir.Fd()), handle, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
		if failure != nil {
			return Explain(path, failure)
		}
		file := os.NewFile(uintptr(fd), path)
		defer func() { err = errors.Join(err, file.Close()) }()
		files = append(files, file)
	}
	return write(files)
}
