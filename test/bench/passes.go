package main

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	verifiers = 8 // threads that check what was written, off the clock

	pageSize       = 4 * kib
	randomReads    = 32768
	randomReadTime = 500 * time.Millisecond // a slow contestant makes fewer
)

// pass makes a workload from a function that returns the time that it took over all the blocks.
func pass(u unit, p place, timed func(*turn) (float64, error)) workload {
	return workload{unit: u, place: p, run: func(t *turn) (float64, error) {
		seconds, err := timed(t)
		if u == blocksPerSecond {
			return float64(len(t.blocks.Parts)) / seconds, err
		}
		return float64(len(t.blocks.All)) / mib / seconds, err
	}}
}

func write(u unit, perCall int) workload {
	return pass(u, onA, func(t *turn) (float64, error) { return t.pass().Write(perCall) })
}

func read(u unit, p place) workload { return readWith(u, p, bench.ReadFile) }

func readWith(u unit, p place, fill func(path string, buf []byte) error) workload {
	return pass(u, p, func(t *turn) (float64, error) { return t.pass().Read(fill) })
}

// verifyBlocks reads the blocks on many threads, to check them in little time.
func verifyBlocks(t *turn) (float64, error) {
	clear(t.blocks.All)
	err := harness.InParallel(verifiers, len(t.blocks.Parts), func(n int) error {
		return bench.ReadFile(filepath.Join(t.dir, t.blocks.Name(n)), t.blocks.Parts[n])
	})
	return 0, cmp.Or(err, t.blocks.Verify())
}

func remove() workload {
	return pass(blocksPerSecond, onA, func(t *turn) (float64, error) { return t.pass().Remove() })
}

// readInOrder reads blocks of one size on b, in pieces that reorder has arranged.
func readInOrder(size, piece int, reorder func(offsets []int)) workload {
	offsets := offsetsIn(size, piece)
	reorder(offsets)
	return readWith(mibPerSecond, onB, func(path string, buf []byte) error {
		return bench.WithFile(path, unix.O_RDONLY, func(fd int) error {
			for _, offset := range offsets {
				if err := bench.ReadAt(fd, buf[offset:min(offset+piece, size)], offset); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func offsetsIn(size, piece int) []int {
	var offsets []int
	for offset := 0; offset < size; offset += piece {
		offsets = append(offsets, offset)
	}
	return offsets
}

// shuffle has a fixed seed, so that every contestant gets the same order.
func shuffle(values []int) {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
}

// readRandomPages reads distinct pages of the first block, through one descriptor.
func readRandomPages(t *turn) (float64, error) {
	t.blocks.Generate()
	name, want := t.blocks.Name(0), t.blocks.Parts[0]
	offsets := offsetsIn(len(want), pageSize)
	shuffle(offsets)
	offsets = offsets[:min(len(offsets), randomReads)]
	got := make([]byte, len(offsets)*pageSize)
	clear(got) // so that its page faults are not timed
	pages := slices.Collect(slices.Chunk(got, pageSize))
	wanted := func(n int) []byte { return want[offsets[n]:min(offsets[n]+pageSize, len(want))] }

	done := 0
	seconds, err := t.seconds(func() error {
		return bench.WithFile(filepath.Join(t.dir, name), unix.O_RDONLY, func(fd int) (err error) {
			for start := time.Now(); err == nil && done < len(offsets) && time.Since(start) < randomReadTime; done++ {
				err = bench.ReadAt(fd, pages[done][:len(wanted(done))], offsets[done])
			}
			return err
		})
	})
	for n := 0; n < done && err == nil; n++ {
		err = bench.RequireSame(name, pages[n][:len(wanted(n))], wanted(n))
	}
	return float64(done) / seconds, err
}
