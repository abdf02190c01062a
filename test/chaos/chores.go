package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/internal/harness"
	"github.com/blockfs/blockfs/test/internal/history"
)

var choreLevels = []string{"MEMORY_AND_DISK", "MEMORY_AND_DISK_SER_2", "DISK_ONLY_3"}

// chore does what the clients do not, under names that are never used again, so
// that anything kept for each name, directory, lock or command adds up.
func (c *cluster) chore(serial int, dice *rand.Rand) error {
	order := dice.Perm(len(c.nodes))
	here, there := c.nodes[order[0]].path(fmt.Sprint("chore-", serial)), c.nodes[order[1]].path(fmt.Sprint("chore-", serial))
	data := history.NewValue(serial, dice.IntN(100_000)).Bytes()
	level := choreLevels[serial%len(choreLevels)]
	for _, step := range []func() error{
		func() error { return os.Mkdir(here, 0o755) },
		func() error { return setLevel(here, level) },
		func() error { return os.WriteFile(here+"/log", data, 0o644) },
		func() error { return appendLocked(there+"/log", data) },
		func() error { return os.Rename(here+"/log", here+"/rdd_1_1") },
		func() error { return os.Symlink("rdd_1_1", there+"/link") },
		func() error { return expect(here+"/link", slices.Concat(data, data)) },
		func() error { return c.run(c.blockfs, "warm", "--all", there+"/rdd_1_1") },
		func() error { return os.RemoveAll(there) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func setLevel(path, level string) error {
	return os.NewSyscallError("setxattr", harness.Restarting(func() error { return unix.Setxattr(path, "user.blockfs.level", []byte(level), 0) }))
}

func appendLocked(path string, data []byte) error {
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	return errors.Join(err, lock.Unlock())
}

func expect(path string, want []byte) error {
	got, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(got, want) {
		return breach{fmt.Errorf("%s does not have the bytes that were written", path)}
	}
	return err
}
