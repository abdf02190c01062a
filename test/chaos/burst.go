package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/history"
)

const (
	burstNames = 8
	// These are the longest pauses. Visits are rare enough that the creator mostly has its directory
	// to itself, and so creates files without asking the master.
	burstPause = 400 * time.Millisecond
	visitPause = 1500 * time.Millisecond
)

// burstDir is a directory that one node fills and empties in bursts, and that all now and then visit.
type burstDir struct {
	path  string // within a mount
	names []*name
}

func newBurstDir(path string) *burstDir {
	d := &burstDir{path: path}
	for i := range burstNames / 2 {
		d.names = append(d.names, &name{path: fmt.Sprintf("%s/file-%d", path, i)}, &name{path: blockPath(path, i), blockID: true})
	}
	return d
}

// startBursts adds to a load that has started. It takes a different node for each directory.
func (l *load) startBursts(creators ...*node) {
	for i, d := range l.burstDirs {
		l.running.Go(func() error { return l.fillAndEmpty(l.creators[creators[i].index], d) })
	}
	for _, c := range l.visitors {
		l.running.Go(func() error { return l.drive(c, visitPause, l.visit) })
	}
}

func (l *load) fillAndEmpty(c *client, d *burstDir) error {
	for fill := true; l.ctx.Err() == nil; fill = !fill {
		calls := []func(*name) error{c.remove}
		var err error
		if fill {
			calls = []func(*name) error{c.put, c.putNew}
			err = l.try(c, d.names[0], func(*name) error { return c.makeDir(d) })
		}
		for i := 0; i < len(d.names) && err == nil && l.ctx.Err() == nil; i++ {
			err = l.try(c, d.names[i], calls[c.rng.IntN(len(calls))])
		}
		if isViolation(err) {
			return err
		}
		pauseUpTo(l.ctx, c.rng, burstPause)
	}
	return nil
}

func (l *load) visit(c *client) (*name, func(*name) error) {
	d := l.burstDirs[c.rng.IntN(len(l.burstDirs))]
	calls := []func(*name) error{
		c.read, c.read, c.put, c.putNew, c.replace,
		func(*name) error { return c.list(d) },
		func(*name) error { return c.removeDir(d) },
	}
	call := calls[c.rng.IntN(len(calls))]
	return d.names[c.rng.IntN(len(d.names))], func(n *name) error {
		if err := call(n); !c.node.saysAbsent(err) { // as it does while the directory is gone
			return err
		}
		return nil
	}
}

func (c *client) makeDir(d *burstDir) error {
	if err := os.Mkdir(c.node.Path(d.path), 0o755); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

// removeDir records that every name is absent, if it succeeds.
func (c *client) removeDir(d *burstDir) error {
	span, err := history.Timed(c.id, func() error { return unix.Rmdir(c.node.Path(d.path)) })
	if errors.Is(err, unix.ENOTEMPTY) {
		return nil
	} else if err == nil {
		for _, n := range d.names {
			n.record(span, saw{absent}, nil)
		}
	}
	return os.NewSyscallError("rmdir", err)
}

func (c *client) list(d *burstDir) error {
	var entries []os.DirEntry
	span, err := history.Timed(c.id, func() (err error) {
		entries, err = os.ReadDir(c.node.Path(d.path))
		return err
	})
	if err != nil || c.node.terminating.Load() {
		return err
	}
	for _, n := range d.names {
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == filepath.Base(n.path) }) {
			n.recordPresence(span)
		} else {
			n.record(span, saw{absent}, nil)
		}
	}
	return nil
}
