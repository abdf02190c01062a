package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	fillers = 16 // writers that fill a directory at once

	// The yardsticks, in seconds a block.
	listTarget   = 5.0 / 200_000
	removeTarget = 1.0 / 100_000
)

// fill makes the blocks of RDD 0. Each has a byte, so that there is a copy of it.
func fill(dir string, count int) error {
	return harness.InParallel(fillers, count, func(n int) error {
		return bench.WriteFile(filepath.Join(dir, fmt.Sprint("rdd_0_", n)), []byte{'\n'})
	})
}

// listTrial lists a directory on a node that has never looked at it.
func listTrial(count int) trial {
	return trial{name: "ls -l", once: true, run: func(env trialEnv) ([]comparison, error) {
		if err := fill(env.a, count); err != nil {
			return nil, err
		}
		var listing []byte
		seconds, err := env.seconds(0, func() (err error) {
			listing, err = output(os.DevNull, "ls", "-l", env.b)
			return err
		})
		if err != nil {
			return nil, err
		}
		if listed := bytes.Count(listing, []byte(" rdd_0_")); listed != count {
			return nil, fmt.Errorf("listed %d blocks, want %d", listed, count)
		}
		name := "`ls -l` of " + formatCount(count) + " blocks, on the other node, cold"
		return []comparison{{"s", figure{name, seconds}, figure{"the target", listTarget * float64(count)}}}, env.removeRDD()
	}}
}

func removeTrial(count int) trial {
	return trial{name: "rm --rdd", once: true, run: func(env trialEnv) ([]comparison, error) {
		if err := fill(env.a, count); err != nil {
			return nil, err
		}
		seconds, err := env.seconds(0, env.removeRDD)
		if err != nil {
			return nil, err
		}
		name := "`rm --rdd` of " + formatCount(count) + " blocks"
		return []comparison{{"s", figure{name, seconds}, figure{"the target", removeTarget * float64(count)}}},
			errors.Join(requireEmpty(env.a), requireEmpty(env.b))
	}}
}

func (env trialEnv) removeRDD() error {
	_, err := output(os.DevNull, env.blockfs, "rm", env.a, "--rdd", "0")
	return err
}

func requireEmpty(dir string) error {
	left, err := os.ReadDir(dir)
	if len(left) > 0 {
		return fmt.Errorf("%s still has %d blocks", dir, len(left))
	}
	return err
}
