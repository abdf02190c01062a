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

	"github.com/blockfs/blockfs/test/harness"
	"github.com/blockfs/blockfs/test/history"
)

const (
	smallSize = 6000
	// failoverReads is enough for some reads to try the victim first, since each picks a holder at
	// random.
	failoverReads = 16
)

type measureCommand struct {
	Rounds    uint          `default:"5" help:"How often to time each failover."`
	Blocks    uint          `default:"10000" help:"Blocks on the node whose repair is timed."`
	Partition time.Duration `placeholder:"TIME" help:"Also isolate the leading master for this long, under load, and time the healing."`
}

// timing injects a fault into a healthy cluster. It returns how long the cluster took to get over
// that, and the fault's healer.
type timing func(tb *testbed, dir string) (time.Duration, healer, error)

func (m measureCommand) Run(tb *testbed, l *load) error {
	for _, t := range []struct {
		what   string
		target time.Duration
		rounds uint
		timing timing
	}{
		{"writes resume after the leading master's kill -9", 3 * time.Second, m.Rounds, timeElection},
		{"a read moves on from a killed holder", time.Second, m.Rounds, timeReads(kill)},
		{"a read moves on from a frozen holder", 5 * time.Second, m.Rounds, timeReads(freeze)},
		{fmt.Sprint(m.Blocks, " blocks are repaired after a holder's kill -9"), 30 * time.Second, 1, m.timeRepair},
	} {
		var times []time.Duration
		for range max(t.rounds, 1) {
			took, err := tb.measure(t.timing)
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
	return m.timePartition(tb, l)
}

// measure runs a timing in a directory of its own, and leaves the cluster healthy.
func (tb *testbed) measure(t timing) (took time.Duration, err error) {
	const limit = 5 * time.Minute
	dir := levels[0] + "/timed"
	err = harness.Within(limit, "a timing", func() (err error) {
		var heal healer
		if err := os.Mkdir(tb.nodes[0].Path(dir), 0o755); err != nil {
			return err
		}
		if took, heal, err = t(tb, dir); err != nil {
			return err
		}
		if err := errors.Join(heal(), tb.awaitMembers()); err != nil {
			return err
		}
		return errors.Join(tb.awaitHealthy(false), os.RemoveAll(tb.nodes[0].Path(dir)))
	})
	return took, err
}

func blockPath(dir string, i int) string { return fmt.Sprintf("%s/rdd_0_%d", dir, i) }

func putSmall(at *node, dir string, i int) error {
	return os.WriteFile(at.Path(blockPath(dir, i)), history.NewValue(i, smallSize).Bytes(), 0o644)
}

// timeElection kills the leader, and stops the clock when each other node has finished a put that it
// began after that.
func timeElection(tb *testbed, dir string) (time.Duration, healer, error) {
	leader, err := tb.leader()
	if err != nil {
		return 0, nil, err
	}
	start := time.Now()
	if err := leader.crash(); err != nil {
		return 0, nil, err
	}
	var puts errgroup.Group
	for _, n := range tb.except(leader) {
		puts.Go(func() error { return eventually(func() error { return putSmall(n, dir, n.index) }) })
	}
	err = puts.Wait()
	return time.Since(start), leader.start, err
}

// holder puts some blocks through a node that is not the leader, and returns that node.
func (tb *testbed) holder(dir string, blocks int) (*node, error) {
	const atOnce = 4
	leader, err := tb.leader()
	if err != nil {
		return nil, err
	}
	holder := tb.except(leader)[len(tb.nodes)-2]
	var puts errgroup.Group
	puts.SetLimit(atOnce)
	for i := range blocks {
		puts.Go(func() error { return putSmall(holder, dir, i) })
	}
	return holder, puts.Wait()
}

// timeReads injects a fault into a holder, and stops the clock when its blocks have all been read by
// nodes that had no copy.
func timeReads(inject func(target) (healer, error)) timing {
	return func(tb *testbed, dir string) (time.Duration, healer, error) {
		victim, err := tb.holder(dir, failoverReads)
		if err != nil {
			return 0, nil, err
		}
		paths := make([]string, failoverReads)
		for i := range paths {
			if paths[i], err = tb.pathWithoutCopy(blockPath(dir, i)); err != nil {
				return 0, nil, err
			}
		}
		start := time.Now()
		heal, err := inject(target{testbed: tb, victim: victim})
		if err != nil {
			return 0, nil, err
		}
		var reads errgroup.Group
		for i, path := range paths {
			reads.Go(func() error { return checkContent(path, history.NewValue(i, smallSize).Bytes()) })
		}
		err = reads.Wait()
		return time.Since(start), heal, err
	}
}

// pathWithoutCopy returns a block's path on a node that has no copy of it.
func (tb *testbed) pathWithoutCopy(block string) (string, error) {
	locations := make([]byte, 1024)
	for _, n := range tb.nodes {
		size, err := unix.Getxattr(n.Path(block), "user.blockfs.locations", locations)
		if err != nil {
			return "", os.NewSyscallError("getxattr", err)
		}
		if !slices.Contains(strings.Fields(string(locations[:size])), n.Name) {
			return n.Path(block), nil
		}
	}
	return "", fmt.Errorf("every node has %s", block)
}

// timeRepair kills a holder, and stops the clock when its blocks have their replicas again. That
// includes the time to notice the death, and the grace period for a restart.
func (m measureCommand) timeRepair(tb *testbed, dir string) (time.Duration, healer, error) {
	victim, err := tb.holder(dir, int(m.Blocks))
	if err != nil {
		return 0, nil, err
	}
	start := time.Now()
	if err := victim.crash(); err != nil {
		return 0, nil, err
	}
	err = eventually(func() error {
		s, err := tb.except(victim)[0].Status()
		if !slices.Contains(s.Away, victim.Name) || s.UnderReplicated+s.Lost > 0 {
			return errors.Join(fmt.Errorf("the blocks of node %v are not repaired without it: %+v", victim, s), err)
		}
		return nil
	})
	return time.Since(start), victim.start, err
}

func (m measureCommand) timePartition(tb *testbed, l *load) error {
	f := fault{kind: kind{inject: isolate, leader: true}, after: time.Second, lasts: m.Partition}
	parts, err := tb.aim(f, l)
	if err := errors.Join(err, l.populate()); err != nil {
		return err
	}
	recovery, calls, err := cycle(l, f, parts)
	if err == nil {
		fmt.Printf("healthy %.2f s after the leading master's partition of %v; %v\n", recovery.Seconds(), m.Partition, calls)
	}
	return err
}
