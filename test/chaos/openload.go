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
	openDir = "open"
	// These are the longest pauses between calls.
	logPause      = 150 * time.Millisecond
	databasePause = 600 * time.Millisecond
	openReadPause = 200 * time.Millisecond
	// After an audit, one file in renewalOdds is created afresh, which keeps them all small.
	renewalOdds = 3
	// Each file has a range of serialsPerFile serial numbers, so no record can pass for another
	// file's.
	serialsPerFile = 100_000_000
)

// openLoad is two logs and two databases on every node, and a log that all nodes share. Each is
// kept open by a writer for a whole cycle, and every node has a reader of the other nodes' files.
// The zero value has no files.
type openLoad struct {
	nodes []*node
	files []*openFile
	rng   *rand.Rand

	cancel        context.CancelFunc
	running       errgroup.Group
	writes, reads atomic.Int64 // those that have succeeded since the last audit
}

// populate creates the files. It starts processes, so no client may have a file open: see
// harness.Launcher.
func (o *openLoad) populate(nodes []*node, seed uint64) (err error) {
	o.nodes, o.rng = nodes, rand.New(rand.NewPCG(seed, serialsPerFile))
	readers := make([]*sqlite, len(nodes))
	for _, n := range nodes {
		if readers[n.index], err = startSQLite(); err != nil {
			return err
		}
	}
	if err := os.Mkdir(nodes[0].Path(openDir), 0o755); err != nil {
		return err
	}
	if err := setLevel(nodes[0].Path(openDir), levels[0]); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := o.addFiles(n, readers); err != nil {
			return err
		}
	}
	return o.renew(func(*openFile) bool { return true })
}

func (o *openLoad) addFiles(n *node, readers []*sqlite) error {
	dir := openDir + "/" + n.Name
	if err := os.Mkdir(n.Path(dir), 0o755); err != nil {
		return err
	}
	add := func(name string, visibility visibility, format format) {
		f := &openFile{name: name, node: n, format: format, visibility: visibility}
		f.records.latest = len(o.files) * serialsPerFile
		o.files = append(o.files, f)
	}
	plain, synced := dir+"/plain.log", dir+"/synced.log"
	add(plain, onceClosed, &logFile{path: plain})
	add(synced, onceSynced, &logFile{path: synced, flags: unix.O_DSYNC})
	shared := logFile{path: openDir + "/shared.log", flags: unix.O_DSYNC}
	add(shared.path+" of "+n.Name, onceSynced, &sharedLog{shared, len(o.files) * serialsPerFile, n.index == 0})
	for _, journal := range []string{"delete", "wal"} {
		writer, err := startSQLite()
		if err != nil {
			return err
		}
		path := dir + "/" + journal + ".db"
		add(path, onceCommitted, &database{path, journal, writer, readers})
	}
	// Sizes of disk alternate from node to node, so this gives each size both levels.
	return setLevel(n.Path(dir), levels[n.index/len(diskSizes)%len(levels)])
}

func (o *openLoad) renew(chosen func(*openFile) bool) error {
	return unlessHung("creating files in a healthy cluster", func() error {
		var creating errgroup.Group
		for _, f := range o.files {
			if chosen(f) {
				creating.Go(f.create)
			}
		}
		return creating.Wait()
	})
}

// start starts the writers and readers. losesDisk is the node whose disk the fault will destroy, or
// nil.
func (o *openLoad) start(losesDisk *node) {
	var ctx context.Context
	ctx, o.cancel = context.WithCancel(context.Background())
	for _, f := range o.files {
		f.beginCycle(f.node == losesDisk)
		rng := o.newRNG()
		o.running.Go(func() error {
			o.write(ctx, f, rng)
			return nil
		})
	}
	for _, n := range o.nodes {
		rng := o.newRNG()
		o.running.Go(func() error { return o.read(ctx, n, rng) })
	}
}

func (o *openLoad) newRNG() *rand.Rand { return rand.New(rand.NewPCG(o.rng.Uint64(), 0)) }

func (o *openLoad) write(ctx context.Context, f *openFile, rng *rand.Rand) {
	defer f.close()
	pause := logPause
	if f.visibility == onceCommitted {
		pause = databasePause
	}
	for ; ctx.Err() == nil; pauseUpTo(ctx, rng, pause) {
		if f.step() {
			o.writes.Add(1)
		}
	}
}

func (o *openLoad) read(ctx context.Context, at *node, rng *rand.Rand) error {
	others := slices.DeleteFunc(slices.Clone(o.files), func(f *openFile) bool { return f.node == at })
	for ; ctx.Err() == nil; pauseUpTo(ctx, rng, openReadPause) {
		if succeeded, err := others[rng.IntN(len(others))].read(at); err != nil {
			return fmt.Errorf("at %s: %w", time.Now().Format(clock), err)
		} else if succeeded {
			o.reads.Add(1)
		}
	}
	return nil
}

func pauseUpTo(ctx context.Context, rng *rand.Rand, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(rng.Int64N(int64(longest)))):
	}
}

// awaitWrites returns once each of a node's files has been written in this cycle, so that there is
// something to lose.
func (o *openLoad) awaitWrites(n *node) error {
	return eventually(func() error {
		for _, f := range o.files {
			if f.node == n && !f.written.Load() {
				return fmt.Errorf("a healthy cluster takes no write to %v", f)
			}
		}
		return nil
	})
}

// stop has the writers close their files, and returns any violation that a reader met.
func (o *openLoad) stop() error {
	o.cancel()
	return unlessHung("a call on a file that is kept open", o.running.Wait)
}

// audit reads each file on some node of a healthy cluster, and returns the tally of the cycle.
func (o *openLoad) audit() (tally, error) {
	calls := tally{openWrites: o.writes.Swap(0), openReads: o.reads.Swap(0)}
	err := unlessHung("the audit of the files that were kept open", func() error {
		for _, f := range o.files {
			if err := f.audit(o.nodes[o.rng.IntN(len(o.nodes))]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return calls, err
	}
	renewsShared := o.rng.IntN(renewalOdds) == 0
	return calls, o.renew(func(f *openFile) bool {
		if _, isShared := f.format.(*sharedLog); isShared {
			return renewsShared
		}
		return o.rng.IntN(renewalOdds) == 0 || f.losesDisk
	})
}
