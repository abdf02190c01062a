package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	loaders        = 4 // processes that share an epoch
	loaderVariable = "BENCH_LOADER"
	samplesAtOnce  = 500 // that are written between looks at the clock
	samplesDir     = "samples"
)

// epochSuite reads a data set as a training job does: on a node that has never seen it, it lists the
// directory, shuffles the names, and deals them out to several processes.
func epochSuite(sizes []int, peerTimeLimit time.Duration) suite {
	return suite{name: "epoch", title: describe(sizes), sizes: sizes, once: true, keep: true, workloads: []workload{
		{run: func(t *turn) (float64, error) { return 0, writeSamples(t, peerTimeLimit) }},
		pass(blocksPerSecond, onB, readEpoch).as(fmt.Sprintf("shuffled epoch, %d processes", loaders)).must(2.5, 4),
	}}
}

// sampleName sorts as n does. It is not a BlockId, whose neighbours a store could guess.
func sampleName(n int) string { return fmt.Sprintf("%08d.jpg", n) }

// writeSamples stops a peer at a time limit, and leaves its turn only the samples that it has written.
// A peer reads each file by itself, so it is no slower for having fewer.
func writeSamples(t *turn, peerTimeLimit time.Duration) error {
	dir, parts := filepath.Join(t.dir, samplesDir), t.blocks.Parts
	t.blocks.Generate()
	started, written, err := time.Now(), 0, os.Mkdir(dir, 0o755)
	for err == nil && written < len(parts) {
		count := min(samplesAtOnce, len(parts)-written)
		err = harness.InParallel(fillers, count, func(n int) error {
			return bench.WriteFile(filepath.Join(dir, sampleName(written+n)), parts[written+n])
		})
		written += count
		if slices.Contains(peers, t.who.name) && time.Since(started) >= peerTimeLimit {
			break
		}
	}
	own := *t.blocks
	own.Parts = parts[:written]
	t.blocks = &own
	return err
}

func readEpoch(t *turn) (float64, error) {
	dir, parts := filepath.Join(t.dir, samplesDir), t.blocks.Parts
	order := offsetsIn(len(parts), 1)
	shuffle(order)
	var running []loader
	for share := range slices.Chunk(order, (len(order)+loaders-1)/loaders) {
		l, err := startLoader(share, len(parts[0]))
		if err != nil {
			return 0, err
		}
		defer l.stop()
		running = append(running, l)
	}
	seconds, err := t.seconds(func() error {
		entries, err := os.ReadDir(dir)
		if err != nil || len(entries) != len(parts) {
			return errors.Join(err, fmt.Errorf("listed %d samples, want %d", len(entries), len(parts)))
		}
		return harness.InParallel(len(running), len(running), func(n int) error { return running[n].load(dir, entries) })
	})
	if err != nil {
		return 0, err
	}
	clear(t.blocks.All)
	for _, l := range running {
		if err := l.collect(parts); err != nil {
			return 0, err
		}
	}
	return seconds, t.blocks.Verify()
}

// A loader is a process that runs runLoader.
type loader struct {
	process *exec.Cmd
	pipes   harness.Pipes
	share   []int // the numbers of its samples, in the order to read them
}

// startLoader returns once the process is ready, so that its start is not timed.
func startLoader(share []int, size int) (loader, error) {
	process := harness.Self(loaderVariable, strconv.Itoa(len(share)), strconv.Itoa(size))
	pipes, err := harness.StartHelper(process)
	if err != nil {
		return loader{}, err
	}
	l := loader{process, pipes, share}
	return l, l.awaitSignal()
}

func (l loader) awaitSignal() error {
	if _, err := l.pipes.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("a loader failed: %w", err)
	}
	return nil
}

// load returns once the process has read its samples.
func (l loader) load(dir string, entries []os.DirEntry) error {
	var paths []byte
	for _, n := range l.share {
		paths = fmt.Appendf(paths, "%s/%s\n", dir, entries[n].Name())
	}
	_, err := l.pipes.Write(paths)
	return errors.Join(err, l.pipes.Close(), l.awaitSignal())
}

// collect fetches the bytes that the process has read.
func (l loader) collect(parts [][]byte) error {
	for _, n := range l.share {
		if _, err := io.ReadFull(l.pipes, parts[n]); err != nil {
			return err
		}
	}
	return nil
}

func (l loader) stop() {
	_ = l.process.Process.Kill() // it may have ended
	_ = l.process.Wait()
}

// exitIfLoader does a loader's job, if this process was started as one.
func exitIfLoader() {
	if os.Getenv(loaderVariable) == "" {
		return
	}
	if err := runLoader(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "loader:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runLoader reads the files that its input names. It prints a byte when it is ready, another when it
// has read them all, and then their contents.
func runLoader(countText, sizeText string) error {
	count, countErr := strconv.Atoi(countText)
	size, sizeErr := strconv.Atoi(sizeText)
	contents, err := bench.TouchedMemory(count * size)
	if err := errors.Join(countErr, sizeErr, err); err != nil {
		return err
	}
	fmt.Println()
	paths, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	rest := contents
	for path := range strings.Lines(string(paths)) {
		if err := bench.ReadFile(strings.TrimSuffix(path, "\n"), rest[:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	fmt.Println()
	_, err = os.Stdout.Write(contents)
	return err
}
