package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	heldDir = "held"
	// These are the longest pauses between calls.
	logPause      = 150 * time.Millisecond
	databasePause = 600 * time.Millisecond
	heldReadPause = 200 * time.Millisecond
	// After an audit one file in so many starts afresh, which keeps them all small.
	renewalOdds = 3
	// Each file's serial numbers start so far from the last one's, so no record can pass for another file's.
	serialsPerFile = 100_000_000
)

// heldLoad is two logs and two databases on every node, each held open by a
// writer for a whole cycle, and a reader on every node of the others' files.
// The zero value has no files.
type heldLoad struct {
	nodes []*node
	files []*heldFile
	dice  *rand.Rand

	cancel        context.CancelFunc
	running       errgroup.Group
	writes, reads atomic.Int64 // that succeeded, since the last audit
}

// populate starts processes, so no client may have a file open: see launcher.
func (h *heldLoad) populate(nodes []*node, seed uint64) (err error) {
	h.nodes, h.dice = nodes, rand.New(rand.NewPCG(seed, serialsPerFile))
	readers := make([]*sqlite, len(nodes))
	for _, n := range nodes {
		if readers[n.index], err = startSQLite(); err != nil {
			return err
		}
	}
	if err := os.Mkdir(nodes[0].path(heldDir), 0o755); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := h.addFiles(n, readers); err != nil {
			return err
		}
	}
	return h.renew(func(*heldFile) bool { return true })
}

func (h *heldLoad) addFiles(n *node, readers []*sqlite) error {
	dir := heldDir + "/" + n.name
	if err := os.Mkdir(n.path(dir), 0o755); err != nil {
		return err
	}
	add := func(name string, promise promise, format format) {
		f := &heldFile{name: name, node: n, format: format, promise: promise}
		f.records.latest = len(h.files) * serialsPerFile
		h.files = append(h.files, f)
	}
	plain, synced := dir+"/plain.log", dir+"/synced.log"
	add(plain, onceClosed, &logFile{path: plain})
	add(synced, unlessNodeIsUp, &logFile{path: synced, flags: unix.O_DSYNC})
	for _, journal := range []string{"delete", "wal"} {
		writer, err := startSQLite()
		if err != nil {
			return err
		}
		path := dir + "/" + journal + ".db"
		add(path, always, &database{path, journal, writer, readers})
	}
	// Sizes of disk alternate from node to node, so this gives each size both levels.
	return setLevel(n.path(dir), levels[n.index/len(diskSizes)%len(levels)])
}

func (h *heldLoad) renew(chosen func(*heldFile) bool) error {
	return bounded("creating files in a whole cluster", patience, func() error {
		var creating errgroup.Group
		for _, f := range h.files {
			if chosen(f) {
				creating.Go(f.create)
			}
		}
		return creating.Wait()
	})
}

// start is told which node, if any, is going to lose its disk.
func (h *heldLoad) start(losesDisk *node) {
	var ctx context.Context
	ctx, h.cancel = context.WithCancel(context.Background())
	for _, f := range h.files {
		f.beginCycle(f.node == losesDisk)
		dice := h.newDice()
		h.running.Go(func() error {
			h.write(ctx, f, dice)
			return nil
		})
	}
	for _, n := range h.nodes {
		dice := h.newDice()
		h.running.Go(func() error { return h.read(ctx, n, dice) })
	}
}

func (h *heldLoad) newDice() *rand.Rand { return rand.New(rand.NewPCG(h.dice.Uint64(), 0)) }

func (h *heldLoad) write(ctx context.Context, f *heldFile, dice *rand.Rand) {
	defer f.close()
	pause := logPause
	if f.promise == always {
		pause = databasePause
	}
	for ; ctx.Err() == nil; rest(ctx, dice, pause) {
		if f.step() {
			h.writes.Add(1)
		}
	}
}

func (h *heldLoad) read(ctx context.Context, at *node, dice *rand.Rand) error {
	others := slices.DeleteFunc(slices.Clone(h.files), func(f *heldFile) bool { return f.node == at })
	for ; ctx.Err() == nil; rest(ctx, dice, heldReadPause) {
		if succeeded, err := others[dice.IntN(len(others))].read(at); err != nil {
			return fmt.Errorf("at %s: %w", time.Now().Format(clock), err)
		} else if succeeded {
			h.reads.Add(1)
		}
	}
	return nil
}

func rest(ctx context.Context, dice *rand.Rand, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(dice.Int64N(int64(longest)))):
	}
}

// awaitWrites returns once a node has something to lose in each of its files.
func (h *heldLoad) awaitWrites(n *node) error {
	return eventually(func() error {
		for _, f := range h.files {
			if f.node == n && !f.written.Load() {
				return fmt.Errorf("a whole cluster takes no write to %v", f)
			}
		}
		return nil
	})
}

func (h *heldLoad) noteStop(n *node) {
	for _, f := range h.files {
		if f.node == n {
			f.noteStop()
		}
	}
}

// stop has the writers close their files, and returns any breach that a reader met.
func (h *heldLoad) stop() error {
	h.cancel()
	return bounded("a call on a file that is held open", patience, h.running.Wait)
}

// audit reads each file on some node of a whole cluster, and returns the tally of the cycle.
func (h *heldLoad) audit() (tally, error) {
	calls := tally{heldWrites: h.writes.Swap(0), heldReads: h.reads.Swap(0)}
	err := bounded("the audit of the files that were held open", patience, func() error {
		for _, f := range h.files {
			if err := f.audit(h.nodes[h.dice.IntN(len(h.nodes))]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return calls, err
	}
	return calls, h.renew(func(f *heldFile) bool { return h.dice.IntN(renewalOdds) == 0 || f.losesDisk })
}
