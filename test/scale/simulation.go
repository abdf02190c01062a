package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// sharers is how many nodes write in the last two loads: in their own directories, and then in one.
const sharers = 50

// errNoMore ends one node's part in a load.
var errNoMore = errors.New("nothing is left to do")

// simulation is a real master and its simulated nodes.
type simulation struct {
	master *cluster.Node
	nodes  []*simulatedNode
	period time.Duration
}

func (o *options) measureSimulated(ctx context.Context) (err error) {
	fmt.Printf("%d simulated nodes, all calling one real master at once\n", o.Simulated)
	s := &simulation{nodes: make([]*simulatedNode, o.Simulated), period: o.Period}
	s.master = o.simulationMaster()
	defer killAll(s.master)
	if err := o.startMaster(s.master); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.master.Terminate()) }() // which completes any profile
	defer s.leave()
	if err := s.join(ctx); err != nil {
		return err
	}
	shares, err := cpuShares([]int{s.master.PID()}, o.idle)
	if err != nil {
		return err
	}
	row("heartbeats alone", "the master uses %.0f%% of a core", 100*shares[0])
	// During the first load, each node opens a second connection for its heartbeats.
	for _, label := range []string{"put, with a burst of handshakes", "put, each in its own directory"} {
		if err := s.drive(label, s.nodes, func(n *simulatedNode) error { return n.put(ctx, n.home) }); err != nil {
			return err
		}
	}
	err = s.drive("locate", s.nodes, func(n *simulatedNode) error {
		e, err := n.Names.Lookup(ctx, n.created[rand.IntN(len(n.created))]) // cached
		if err == nil {
			_, err = n.Copies.Locate(ctx, e.Version.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = s.drive("remove", s.nodes, func(n *simulatedNode) error {
		if len(n.created) == 0 {
			return errNoMore
		}
		_, err := n.Names.Change(ctx, catalog.Op{Remove: &catalog.Remove{At: n.created[0]}})
		n.created = n.created[1:]
		return err
	})
	if err != nil {
		return err
	}
	writers := s.nodes[:min(len(s.nodes), sharers)]
	err = s.drive(fmt.Sprintf("put, %d of them in their own", len(writers)), writers, func(n *simulatedNode) error { return n.put(ctx, n.home) })
	if err != nil {
		return err
	}
	return s.drive(fmt.Sprintf("put, %d of them in one directory", len(writers)), writers, func(n *simulatedNode) error { return n.put(ctx, s.nodes[0].home) })
}

func (s *simulation) join(ctx context.Context) error {
	var identity struct {
		Value struct{ Cluster block.ClusterID }
	}
	text, err := os.ReadFile(filepath.Join(s.master.StateDir, "node.json"))
	if err == nil {
		err = json.Unmarshal(text, &identity)
	}
	secret, secretErr := wire.LoadSecret(s.master.SecretFile)
	if err := errors.Join(err, secretErr); err != nil {
		return err
	}
	cfg, began := wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: identity.Value.Cluster}, time.Now()
	err = harness.InParallel(starters, len(s.nodes), func(i int) (err error) {
		s.nodes[i], err = newSimulatedNode(ctx, i, cfg, s.master.Listen)
		return err
	})
	if err != nil {
		return err
	}
	row("all joined in", "%.1f s", time.Since(began).Seconds())
	for _, n := range s.nodes {
		if err := n.makeHome(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) registrations() (count int) {
	for _, n := range s.nodes {
		count += n.store.FullReports()
	}
	return count
}

func (s *simulation) leave() {
	for _, n := range slices.DeleteFunc(s.nodes, func(n *simulatedNode) bool { return n == nil }) {
		n.close()
	}
}

// drive has some nodes repeat an operation for a period, each at least once, and prints the rate. An
// operation that loses its claim to an overloaded master is not counted.
func (s *simulation) drive(label string, nodes []*simulatedNode, operation func(*simulatedNode) error) error {
	var done atomic.Int64
	began, registrations := time.Now(), s.registrations()
	shares, err := cpuShares([]int{s.master.PID(), os.Getpid()}, func() error {
		return harness.InParallel(len(nodes), len(nodes), func(i int) error {
			for mine := 0; mine == 0 || time.Since(began) < s.period; {
				switch err := operation(nodes[i]); {
				case err == nil:
					mine++
					done.Add(1)
				case errors.Is(err, errNoMore):
					return nil
				case !errors.Is(err, block.ErrClaimLost):
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	row(label, "%.0f a second; the master uses %.0f%% of a core and the nodes %.0f%%; %d had to register again",
		float64(done.Load())/time.Since(began).Seconds(), 100*shares[0], 100*shares[1], s.registrations()-registrations)
	return nil
}

func (o *options) simulationMaster() *cluster.Node { return o.newFounder(o.Work, "master", 7744) }

// startMaster starts blockfs. For a profile it starts this program as the node instead,
// since blockfs has no profiler.
func (o *options) startMaster(n *cluster.Node) error {
	if o.Profile == "" {
		return n.Start()
	}
	if err := os.Remove(o.Profile); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	n.Command = slices.Concat([]string{"/proc/self/exe"}, os.Args[1:], []string{"--serve"})
	if err := n.Launch(); err != nil {
		return err
	}
	return n.Await(func() bool {
		_, err := os.Stat(o.Profile)
		return err == nil
	})
}

// serveProfiled is that node. It creates the profile once it is ready, and runs until SIGTERM.
func (o *options) serveProfiled(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	return inProcess(ctx, o.simulationMaster(), func(*node.Node) error {
		file, err := os.Create(o.Profile)
		if err != nil {
			return err
		}
		if err = pprof.StartCPUProfile(file); err == nil {
			<-ctx.Done()
			pprof.StopCPUProfile()
		}
		return errors.Join(err, file.Close())
	})
}
