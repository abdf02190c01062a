package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/blockfs/blockfs/test/history"
)

const (
	newFilesDir = "new"
	newFileMode = 0o751
)

// newFiles are files that a victim creates just before its fault, and holds open through it, so that
// the master may not have heard of them. Each must come back whole, with its name, mode and owner,
// unless it was removed. The zero value has none.
type newFiles struct {
	serial int
	open   []*os.File
	due    map[string]history.Value // by name
}

// newFileOwner is a user and a group: root, if a user namespace has no other.
var newFileOwner = sync.OnceValue(func() int {
	const other = 1234
	var inside, outside, count int
	mapping, _ := os.ReadFile("/proc/self/uid_map") // without it, root will do
	if _, err := fmt.Sscan(string(mapping), &inside, &outside, &count); err == nil && count > other {
		return other
	}
	return 0
})

// createAndRemove has each of some nodes remove a file that the victim has just created, and has open.
func (f *newFiles) createAndRemove(victim *node, removers ...*node) error {
	return unlessHung("removing an open file in a healthy cluster", func() error {
		for _, remover := range removers {
			name, _, err := f.createOne(victim)
			if err != nil {
				return err
			}
			if err := os.Remove(remover.Path(filepath.Join(newFilesDir, name))); errors.Is(err, os.ErrNotExist) {
				return violation{fmt.Errorf("node %v has just created it: %w", victim, err)}
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// create makes several files, since a node's first creates in a directory still wait for the master.
func (f *newFiles) create(victim *node) error {
	const count = 4
	f.due = map[string]history.Value{}
	return unlessHung("creating a file in a healthy cluster", func() error {
		for range count {
			name, value, err := f.createOne(victim)
			if err != nil {
				return err
			}
			f.due[name] = value
		}
		return nil
	})
}

func (f *newFiles) createOne(at *node) (name string, value history.Value, _ error) {
	f.serial++
	name, value = fmt.Sprint("file-", f.serial), history.NewValue(f.serial, smallSize)
	file, err := os.OpenFile(at.Path(filepath.Join(newFilesDir, name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return name, value, err
	}
	f.open = append(f.open, file)
	_, err = file.Write(value.Bytes())
	return name, value, errors.Join(err, file.Chown(newFileOwner(), newFileOwner()), file.Chmod(newFileMode))
}

// close ignores failures, since a node publishes a file whose last close has failed.
func (f *newFiles) close() error {
	open := f.open
	f.open = nil
	return unlessHung("the close of a new file", func() error {
		for _, file := range open {
			_ = file.Close()
		}
		return nil
	})
}

// audit checks the files in a healthy cluster, and removes them.
func (f *newFiles) audit(at *node) error {
	dir := at.Path(newFilesDir)
	for name, value := range f.due {
		path := filepath.Join(dir, name)
		if err := checkNewFile(path, value); err != nil {
			return violation{fmt.Errorf("a file that was open from just before the fault: %w", err)}
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	f.due = nil
	left, err := os.ReadDir(dir)
	if len(left) > 0 {
		return violation{fmt.Errorf("%s has %v, which had been removed", dir, left)}
	}
	return err
}

func checkNewFile(path string, value history.Value) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	stat, owner := info.Sys().(*syscall.Stat_t), uint32(newFileOwner())
	if info.Mode() != newFileMode || stat.Uid != owner || stat.Gid != owner {
		return fmt.Errorf("%s has mode %v and owner %d:%d", path, info.Mode(), stat.Uid, stat.Gid)
	}
	return checkContent(path, value.Bytes())
}
