package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// twoMounts returns a contestant whose mounts are two paths to one directory.
func twoMounts(t *testing.T) contestant {
	t.Helper()
	who := contestant{name: "two", a: t.TempDir(), b: filepath.Join(t.TempDir(), "b")}
	require.NoError(t, os.Symlink(who.a, who.b))
	return who
}

func contestOf(s suite, contestants ...contestant) contest {
	return contest{
		contestants: contestants,
		suites:      []suite{s},
		rounds:      2,
		settle:      func(int) error { return nil },
		progress:    io.Discard,
	}
}

func TestEveryWorkloadIsMeasuredInEveryRound(t *testing.T) {
	dir := t.TempDir()
	one, two := contestant{name: "one", a: dir, b: dir}, twoMounts(t)
	for _, s := range []suite{largeSuite(2*callSize+1, 2), smallSuite(6000, 3)} {
		measured, err := contestOf(s, one, two).run()
		require.NoError(t, err)
		for _, w := range s.workloads {
			col := column{s.name, w.name}
			require.Len(t, measured[cell{"two", col}], 2)
			require.Equal(t, w.remote, measured[cell{"one", col}] == nil)
		}
		left, err := os.ReadDir(two.a)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}

func TestABadReadFailsTheRun(t *testing.T) {
	const size = callSize + 100
	const mismatch = "not those written"
	faults := map[string]struct {
		damage func(block, neighbour []byte) []byte
		want   string
	}{
		"last bit":    {func(b, _ []byte) []byte { return append(b[:size-1:size-1], b[size-1]^1) }, mismatch},
		"wrong block": {func(_, neighbour []byte) []byte { return neighbour }, mismatch},
		"short":       {func(b, _ []byte) []byte { return b[:size-1] }, "read 1048675 bytes"},
		"long":        {func(b, _ []byte) []byte { return append(slices.Clone(b), 0) }, "read 1048677 bytes"},
	}
	for name, fault := range faults {
		damagedWrite := workload{name: "damage", each: func(b *blocks, n int, path string) error {
			if n == 0 {
				return nil
			}
			return writeFile(path, fault.damage(b.part(b.written, n), b.part(b.written, n-1)))
		}}
		for _, read := range []workload{localRead, remoteRead, reread} {
			t.Run(name+"/"+read.name, func(t *testing.T) {
				s := largeSuite(size, 2)
				s.workloads = []workload{write, read, damagedWrite, read}
				_, err := contestOf(s, twoMounts(t)).run()
				require.ErrorContains(t, err, read.name+": rdd_0_1: ")
				require.ErrorContains(t, err, fault.want)
			})
		}
	}
}

func TestEverybodyGoesFirstInTurn(t *testing.T) {
	x, y, z := contestant{name: "x"}, contestant{name: "y"}, contestant{name: "z"}
	require.Equal(t, []contestant{y, z, x}, rotated([]contestant{x, y, z}, 1))
	require.Equal(t, []contestant{z, x, y}, rotated([]contestant{x, y, z}, 5))
}

func TestTheWaitForABlockIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rdd_0_0")
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(time.Second, func() { _ = writeFile(path, []byte("abc")) })
		require.NoError(t, awaitVisible([]string{path}, 3))
		require.ErrorContains(t, awaitVisible([]string{path}, 4), "not visible")
	})
}
