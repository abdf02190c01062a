package control

import (
	"errors"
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

// follow returns where a path leads if its last name is a symlink, even one to nothing.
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

// split does not clean the path, since ".." after a symlink is the parent of the link's target.
func split(path string) (parent, name string) {
	for len(path) > 1 && path[len(path)-1] == '/' {
		path = path[:len(path)-1]
	}
	if parent, name = filepath.Split(path); parent == "" {
		parent = "."
	}
	return parent, name
}

// AwaitPath reports whether a block was published by a deadline, which is zero for none.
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
		}
		// The block's directory has gone, or its name has turned out to be a symlink.
	}
}
