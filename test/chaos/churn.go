package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
	"github.com/blockfs/blockfs/test/history"
)

var churnLevels = []string{"MEMORY_AND_DISK", "MEMORY_AND_DISK_SER_2", "DISK_ONLY_3"}

// churn makes the kinds of call that the clients do not, under names that are never used again. So
// if a node leaks anything for each name, directory, lock or command, the soak sees it grow.
func (tb *testbed) churn(serial int, rng *rand.Rand) error {
	order := rng.Perm(len(tb.nodes))
	here, there := tb.nodes[order[0]].Path(fmt.Sprint("churn-", serial)), tb.nodes[order[1]].Path(fmt.Sprint("churn-", serial))
	data := history.NewValue(serial, rng.IntN(100_000)).Bytes()
	level := churnLevels[serial%len(churnLevels)]
	for _, step := range []func() error{
		func() error { return os.Mkdir(here, 0o755) },
		func() error { return setLevel(here, level) },
		func() error { return os.WriteFile(here+"/log", data, 0o644) },
		func() error { return appendLocked(there+"/log", data) },
		func() error { return os.Rename(here+"/log", here+"/rdd_1_1") },
		func() error { return os.Symlink("rdd_1_1", there+"/link") },
		func() error { return checkContent(here+"/link", slices.Concat(data, data)) },
		func() error { return tb.launcher.Run(tb.nodes[0].Program, "warm", "--all", there+"/rdd_1_1") },
		func() error { return os.RemoveAll(there) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func setLevel(dir, level string) error {
	return harness.RetryEINTR(func() error { return bench.SetLevel(dir, level) })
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

func checkContent(path string, want []byte) error {
	got, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(got, want) {
		return violation{fmt.Errorf("%s does not have the bytes that were written", path)}
	}
	return err
}
