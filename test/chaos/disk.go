package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// disk is a node's disk tier, on a tmpfs of its own.
type disk struct {
	dir  string
	size uint64
}

func (d disk) create() error { return errors.Join(os.Mkdir(d.dir, 0o700), d.mount(0, d.size)) }

func (d disk) mount(flags uintptr, size uint64) error {
	return os.NewSyscallError("mount", unix.Mount("tmpfs", d.dir, "tmpfs", flags, fmt.Sprintf("mode=0700,size=%d", size)))
}

// fill leaves no space free. Shrinking the disk takes no memory, as filling it would.
func (d disk) fill() (healer, error) {
	return d.unfill, eventually(func() error {
		var fs unix.Statfs_t
		if err := unix.Statfs(d.dir, &fs); err != nil {
			return err
		}
		return d.mount(unix.MS_REMOUNT, (fs.Blocks-fs.Bfree)*uint64(fs.Bsize)) // fails if more is in use by now
	})
}

func (d disk) unfill() error { return d.mount(unix.MS_REMOUNT, d.size) }

// eachCopy fails if there are none, since a fault would then prove nothing.
func (d disk) eachCopy(change func(path string) error) error {
	paths, err := filepath.Glob(filepath.Join(d.dir, "blocks", "??", strings.Repeat("[0-9a-f]", 16)))
	if len(paths) == 0 {
		return errors.Join(fmt.Errorf("%s has no copies to damage", d.dir), err)
	}
	for _, path := range paths {
		if err := change(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// replace leaves an empty disk, which the node is told to start afresh.
func (d disk) replace() error {
	blocks := filepath.Join(d.dir, "blocks")
	return errors.Join(os.RemoveAll(blocks), os.Mkdir(blocks, 0o700))
}

// keptDrafts lists the drafts that are open, or that the node is yet to publish or set aside.
func (d disk) keptDrafts() ([]string, error) {
	return filepath.Glob(filepath.Join(d.dir, "blocks", "kept", "*"))
}

// conflicts lists the drafts that the node has set aside.
func (d disk) conflicts() ([]string, error) {
	return filepath.Glob(filepath.Join(d.dir, "blocks", "conflicts", "*"))
}

// wipe deletes every copy, and leaves the drafts.
func (d disk) wipe() error { return d.eachCopy(os.Remove) }

// flip changes one bit of every copy. With keepTime it leaves no trace, as rot does not.
func (d disk) flip(dice *rand.Rand, keepTime bool) error {
	return d.eachCopy(func(path string) error {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil || info.Size() == 0 {
			return err
		}
		one, offset := make([]byte, 1), dice.Int64N(info.Size())
		if _, err := file.ReadAt(one, offset); err != nil {
			return err
		}
		one[0] ^= 1 << dice.IntN(8)
		if _, err := file.WriteAt(one, offset); err != nil || !keepTime {
			return err
		}
		return os.Chtimes(path, time.Time{}, info.ModTime())
	})
}
