package fs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/master"
)

// The functions here are the other end of the mount: what a command asks of it.

// Status returns the status of the cluster that a path is in.
func Status(path string) (status master.Status, err error) {
	if _, err := attribute(path, levelAttr); err != nil {
		return status, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return status, err
	}
	dir, err := os.OpenFile(path, syscall.O_DIRECTORY, 0)
	if errors.Is(err, syscall.ENOTDIR) {
		dir, err = os.Open(filepath.Dir(path))
	}
	if err != nil {
		return status, err
	}
	defer dir.Close()
	var report []byte
	for page := new([statusPage]byte); ; {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, dir.Fd(), statusIoctl, uintptr(unsafe.Pointer(page)))
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return status, explain(path, errno)
		case n == 0:
			err := json.Unmarshal(report, &status)
			return status, err
		default:
			report = append(report, page[:n]...)
		}
	}
}

// Block describes a block and its copies.
type Block struct {
	Path   string `json:"path"`
	ID     string `json:"id"`
	Size   int64  `json:"size"`
	Level  string `json:"level"`
	Copies []Copy `json:"copies"`
}

// Copy is a line of a block's locations.
type Copy struct {
	Node  string   `json:"node"`
	Tiers []string `json:"tiers"`
	Role  string   `json:"role"`
}

// Locate describes the block at a path.
func Locate(path string) (b Block, err error) {
	b = Block{Path: path, Copies: []Copy{}}
	if b.Level, err = attribute(path, levelAttr); err != nil {
		return b, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return b, err
	}
	if b.Size = info.Size(); info.IsDir() {
		return b, fmt.Errorf("%q is a directory, not a block", path)
	}
	if b.ID, err = attribute(path, idAttr); err != nil {
		return b, err
	}
	locations, err := attribute(path, locationsAttr)
	for line := range strings.Lines(locations) {
		var c Copy
		var tiers string
		if _, err := fmt.Sscan(line, &c.Node, &tiers, &c.Role); err != nil {
			return b, fmt.Errorf("%q: location %q: %w", path, line, err)
		}
		c.Tiers = strings.Split(tiers, ",")
		b.Copies = append(b.Copies, c)
	}
	return b, err
}

func attribute(path, name string) (string, error) {
	const maxValue = 64 << 10 // the kernel's limit
	value := make([]byte, maxValue)
	for {
		switch n, err := unix.Getxattr(path, name, value); {
		case err == nil:
			return string(value[:n]), nil
		case !errors.Is(err, unix.EINTR):
			return "", explain(path, err)
		}
	}
}

func explain(path string, err error) error {
	switch {
	case errors.Is(err, unix.ENODATA), errors.Is(err, unix.ENOTSUP), errors.Is(err, unix.ENOTTY):
		return fmt.Errorf("%q is not in a blockfs mount", path)
	case errors.Is(err, unix.ENOTCONN):
		return fmt.Errorf("%q: the node behind this mount is not running: mount it again", path)
	case errors.Is(err, unix.EIO):
		return fmt.Errorf("%q: the node cannot reach its master: %w", path, err)
	}
	return fmt.Errorf("%q: %w", path, err)
}
