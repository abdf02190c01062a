package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

// disk is a directory with a tmpfs of its own on it.
type disk struct {
	dir  string
	size uint64
}

func (d disk) create() error { return errors.Join(os.Mkdir(d.dir, 0o700), d.mount(0, d.size)) }

func (d disk) mount(flags uintptr, size uint64) error {
	return os.NewSyscallError("mount", unix.Mount("tmpfs", d.dir, "tmpfs", flags, fmt.Sprintf("mode=0700,size=%d", size)))
}

// fill leaves no space free, by shrinking the tmpfs to what is in use. Writing a filler would take
// memory.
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

func (d disk) files() cluster.Disk { return cluster.Disk(d.dir) }

// eachCopy changes the file of each finished copy. It fails if there are none, since the fault would
// then prove nothing.
func (d disk) eachCopy(change func(path string) error) error {
	paths := slices.DeleteFunc(d.files().Copies(), func(path string) bool { return filepath.Ext(path) != "" })
	if len(paths) == 0 {
		return fmt.Errorf("%s has no copies to damage", d.dir)
	}
	for _, path := range paths {
		if err := change(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// replace empties the disk. The empty directory blocks tells the node that this is a new disk, and
// not a missing one.
func (d disk) replace() error {
	blocks := d.files().BlocksDir()
	return errors.Join(os.RemoveAll(blocks), os.Mkdir(blocks, 0o700))
}

// wipe deletes every copy, and leaves the drafts.
func (d disk) wipe() error { return d.eachCopy(os.Remove) }

// flip changes one bit of every copy. With keepTime it restores their modification times, which bit
// rot would not change.
func (d disk) flip(rng *rand.Rand, keepTime bool) error {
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
		one, offset := make([]byte, 1), rng.Int64N(info.Size())
		if _, err := file.ReadAt(one, offset); err != nil {
			return err
		}
		one[0] ^= 1 << rng.IntN(8)
		if _, err := file.WriteAt(one, offset); err != nil || !keepTime {
			return err
		}
		return os.Chtimes(path, time.Time{}, info.ModTime())
	})
}
