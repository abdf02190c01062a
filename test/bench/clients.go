package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
)

const clients = 16

// mixedSizes has the sizes of block in their proportions.
var mixedSizes = slices.Concat(
	slices.Repeat([]int{6000}, 12), slices.Repeat([]int{64 * kib}, 4), slices.Repeat([]int{mib}, 3), []int{4 * mib},
)

// An arrangement says where the clients keep their blocks.
type arrangement string

const (
	oneDirectory   arrangement = "one directory"
	ownDirectories arrangement = "their own directories"
)

// dirOf returns the directory of block n, within the turn's.
func (a arrangement) dirOf(n int) string {
	if a == oneDirectory {
		return ""
	}
	return strconv.Itoa(n % clients)
}

// clientsSuite has clients on both mounts. Each alternates between getting a block that was written
// on a, and putting a new one.
func clientsSuite(operations int, dirs arrangement) suite {
	sizes := make([]int, clients*operations)
	for n := range sizes {
		sizes[n] = mixedSizes[n%len(mixedSizes)]
	}
	shuffle(sizes)
	latencies := make([]time.Duration, len(sizes))
	rate := func(t *turn) (float64, error) { return runClients(t, dirs, latencies) }
	tail := func(*turn) (float64, error) { return 1000 * percentile(latencies, 99).Seconds(), nil }
	return suite{name: "clients", title: fmt.Sprint(clients, " clients in ", dirs), sizes: sizes, workloads: []workload{
		workload{name: "puts and gets", unit: blocksPerSecond, run: rate}.must(2, 3),
		workload{name: "99th percentile", unit: inMilliseconds, run: tail}.must(1, 1),
	}}
}

// isPut reports whether block n is put or got. It belongs to client n%clients, and is that client's
// step n/clients.
func isPut(n int) bool { return (n/clients+n%clients/2)%2 == 1 }

func runClients(t *turn, dirs arrangement, latencies []time.Duration) (float64, error) {
	b, mounts := t.blocks, []string{t.a, t.b}
	path := func(n int) string { return filepath.Join(mounts[n%len(mounts)], dirs.dirOf(n), b.Name(n)) }
	for client := range clients {
		if err := os.MkdirAll(filepath.Join(t.a, dirs.dirOf(client)), 0o755); err != nil {
			return 0, err
		}
	}

	b.Generate()
	err := harness.InParallel(clients, len(b.Parts), func(n int) error {
		if isPut(n) {
			return nil
		}
		defer clear(b.Parts[n])
		return bench.WriteFile(filepath.Join(t.a, dirs.dirOf(n), b.Name(n)), b.Parts[n])
	})
	if err := errors.Join(err, t.awaitWrites(t.a, t.b)); err != nil {
		return 0, err
	}
	seconds, err := t.seconds(func() error {
		return harness.InParallel(clients, len(b.Parts), func(n int) error {
			defer func(start time.Time) { latencies[n] = time.Since(start) }(time.Now())
			if isPut(n) {
				return bench.WriteFile(path(n), b.Parts[n])
			}
			return bench.ReadFile(path(n), b.Parts[n])
		})
	})
	if err != nil {
		return 0, err
	}
	err = harness.InParallel(clients, len(b.Parts), func(n int) error {
		if !isPut(n) {
			return nil
		}
		clear(b.Parts[n])
		return bench.ReadFile(path(n), b.Parts[n])
	})
	return float64(len(b.Parts)) / seconds, errors.Join(err, b.Verify(), t.awaitWrites(t.b, t.a))
}

// percentile returns the least value that this percentage of the values do not exceed.
func percentile(values []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}
