package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/internal/history"
)

const (
	smallSize = 6000
	// A reader picks a holder at random. Of so many reads, some go to the victim first.
	failoverReads = 16
)

type measureCommand struct {
	Rounds    uint          `default:"5" help:"How often to time each failover."`
	Blocks    uint          `default:"10000" help:"Blocks on the node whose repair is timed."`
	Partition time.Duration `placeholder:"TIME" help:"Also isolate the leading master for this long, under load, and time the healing."`
}

// timing breaks a whole cluster, and returns how long something then took, and what heals it.
type timing func(c *cluster, dir string) (time.Duration, healer, error)

func (m measureCommand) Run(c *cluster, l *load) error {
	for _, t := range []struct {
		what   string
		target time.Duration
		rounds uint
		timing timing
	}{
		{"writes resume after the leading master's kill -9", 3 * time.Second, m.Rounds, timeElection},
		{"a read moves on from a killed holder", time.Second, m.Rounds, timeReads(func(n *node) (healer, error) { return n.start, n.kill() })},
		{"a read moves on from a frozen holder", 5 * time.Second, m.Rounds, timeReads((*node).freeze)},
		{fmt.Sprint(m.Blocks, " blocks are whole after a holder's kill -9"), 30 * time.Second, 1, m.timeRepair},
	} {
		var times []time.Duration
		for range max(t.rounds, 1) {
			took, err := c.time(t.timing)
			if err != nil {
				return fmt.Errorf("%s: %w", t.what, err)
			}
			times = append(times, took)
		}
		slices.Sort(times)
		fmt.Printf("%-52s median %5.2f s, worst of %d %5.2f s, target %v\n",
			t.what, times[len(times)/2].Seconds(), len(times), times[len(times)-1].Seconds(), t.target)
	}
	if m.Partition == 0 {
		return nil
	}
	return m.timePartition(c, l)
}

// time runs a timing in a directory of its own, and leaves the cluster whole.
func (c *cluster) time(t timing) (took time.Duration, err error) {
	const limit = 5 * time.Minute
	dir := levels[0] + "/timed"
	err = bounded("a timing", limit, func() (err error) {
		var heal healer
		if err := os.Mkdir(c.nodes[0].path(dir), 0o755); err != nil {
			return err
		}
		if took, heal, err = t(c, dir); err != nil {
			return err
		}
		if err := errors.Join(heal(), c.awaitMembers()); err != nil {
			return err
		}
		return errors.Join(c.awaitWhole(false), os.RemoveAll(c.nodes[0].path(dir)))
	})
	return took, err
}

func blockPath(dir string, i int) string { return fmt.Sprintf("%s/rdd_0_%d", dir, i) }

func putSmall(at *node, dir string, i int) error {
	return os.WriteFile(at.path(blockPath(dir, i)), history.NewValue(i, smallSize).Bytes(), 0o644)
}

// timeElection ends when each surviving node has finished a put that it began after the kill.
func timeElection(c *cluster, dir string) (time.Duration, healer, error) {
	leader, err := c.leader()
	if err != nil {
		return 0, nil, err
	}
	start := time.Now()
	if err := leader.kill(); err != nil {
		return 0, nil, err
	}
	var puts errgroup.Group
	for _, n := range c.except(leader) {
		puts.Go(func() error { return eventually(func() error { return putSmall(n, dir, n.index) }) })
	}
	err = puts.Wait()
	return time.Since(start), leader.start, err
}

// holder returns a node that does not lead, having put blocks through it.
func (c *cluster) holder(dir string, blocks int) (*node, error) {
	const atOnce = 4
	leader, err := c.leader()
	if err != nil {
		return nil, err
	}
	holder := c.except(leader)[len(c.nodes)-2]
	var puts errgroup.Group
	puts.SetLimit(atOnce)
	for i := range blocks {
		puts.Go(func() error { return putSmall(holder, dir, i) })
	}
	return holder, puts.Wait()
}

// timeReads ends when blocks of the victim's have all been read by nodes with no copy.
func timeReads(inject func(*node) (healer, error)) timing {
	return func(c *cluster, dir string) (time.Duration, healer, error) {
		victim, err := c.holder(dir, failoverReads)
		if err != nil {
			return 0, nil, err
		}
		paths := make([]string, failoverReads)
		for i := range paths {
			if paths[i], err = c.pathFromAfar(blockPath(dir, i)); err != nil {
				return 0, nil, err
			}
		}
		start := time.Now()
		heal, err := inject(victim)
		if err != nil {
			return 0, nil, err
		}
		var reads errgroup.Group
		for i, path := range paths {
			reads.Go(func() error { return expect(path, history.NewValue(i, smallSize).Bytes()) })
		}
		err = reads.Wait()
		return time.Since(start), heal, err
	}
}

// pathFromAfar returns a block's path on a node that has no copy of it.
func (c *cluster) pathFromAfar(block string) (string, error) {
	locations := make([]byte, 1024)
	for _, n := range c.nodes {
		size, err := unix.Getxattr(n.path(block), "user.blockfs.locations", locations)
		if err != nil {
			return "", os.NewSyscallError("getxattr", err)
		}
		if !slices.Contains(strings.Fields(string(locations[:size])), n.name) {
			return n.path(block), nil
		}
	}
	return "", fmt.Errorf("every node has %s", block)
}

// timeRepair includes finding the death, and the grace for a restart.
func (m measureCommand) timeRepair(c *cluster, dir string) (time.Duration, healer, error) {
	victim, err := c.holder(dir, int(m.Blocks))
	if err != nil {
		return 0, nil, err
	}
	start := time.Now()
	if err := victim.kill(); err != nil {
		return 0, nil, err
	}
	err = eventually(func() error {
		s, err := c.status(c.except(victim)[0])
		if !slices.Contains(s.Away, victim.name) || s.UnderReplicated+s.Lost > 0 {
			return errors.Join(fmt.Errorf("the blocks of node %v are not whole without it: %+v", victim, s), err)
		}
		return nil
	})
	return time.Since(start), victim.start, err
}

func (m measureCommand) timePartition(c *cluster, l *load) error {
	f := fault{kind: kind{inject: isolate, leader: true}, after: time.Second, lasts: m.Partition}
	parts, err := c.aim(f)
	if err := errors.Join(err, l.populate()); err != nil {
		return err
	}
	recovery, calls, err := cycle(l, f, parts)
	if err == nil {
		fmt.Printf("whole %.2f s after the leading master's partition of %v; %v\n", recovery.Seconds(), m.Partition, calls)
	}
	return err
}
