package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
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
)

// sharers is how many nodes write in one directory.
const sharers = 50

// errNoMore ends one node's part in a load.
var errNoMore = errors.New("nothing is left to do")

// crowd is the simulated nodes of one master.
type crowd struct {
	master *process
	nodes  []*phantom
	spell  time.Duration
}

func (o *options) measureSimulated(ctx context.Context) (err error) {
	fmt.Printf("%d simulated nodes, all calling one real master at once\n", o.Simulated)
	c := &crowd{nodes: make([]*phantom, o.Simulated), spell: o.Spell}
	if c.master, err = o.startMaster(); err != nil {
		return err
	}
	defer c.master.stop()
	defer c.leave()
	if err := c.join(ctx); err != nil {
		return err
	}
	shares, err := cpuShares([]int{c.master.cmd.Process.Pid}, o.idle)
	if err != nil {
		return err
	}
	row("heartbeats alone", "the master uses %.0f%% of a core", 100*shares[0])
	// At first each needs a second connection, for its heartbeats.
	for _, label := range []string{"put, with a burst of handshakes", "put, each in its own directory"} {
		if err := c.drive(label, c.nodes, func(p *phantom) error { return p.put(ctx, p.home) }); err != nil {
			return err
		}
	}
	err = c.drive("locate", c.nodes, func(p *phantom) error {
		e, err := p.Lookup(ctx, p.names[rand.IntN(len(p.names))]) // cached
		if err == nil {
			_, err = p.Locate(ctx, e.Version.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = c.drive("remove", c.nodes, func(p *phantom) error {
		if len(p.names) == 0 {
			return errNoMore
		}
		_, err := p.Change(ctx, catalog.Op{Remove: &catalog.Remove{At: p.names[0]}})
		p.names = p.names[1:]
		return err
	})
	if err != nil {
		return err
	}
	// Each of these puts is revoked from all the other writers.
	writers := c.nodes[:min(len(c.nodes), sharers)]
	return c.drive(fmt.Sprintf("put, %d of them in one directory", len(writers)), writers, func(p *phantom) error { return p.put(ctx, c.nodes[0].home) })
}

func (c *crowd) join(ctx context.Context) error {
	var identity struct {
		Value struct{ Cluster block.ClusterID }
	}
	text, err := os.ReadFile(filepath.Join(c.master.state(), "node.json"))
	if err == nil {
		err = json.Unmarshal(text, &identity)
	}
	secret, secretErr := wire.LoadSecret(c.master.secret)
	if err := errors.Join(err, secretErr); err != nil {
		return err
	}
	cfg, began := wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: identity.Value.Cluster}, time.Now()
	err = inParallel(len(c.nodes), starters, func(i int) (err error) {
		c.nodes[i], err = newPhantom(ctx, i, cfg, c.master.listen)
		return err
	})
	if err != nil {
		return err
	}
	row("all joined in", "%.1f s", time.Since(began).Seconds())
	for _, p := range c.nodes {
		above, err := c.nodes[0].mkdir(ctx, catalog.Key{Dir: block.Root, Name: string(p.id)})
		if err == nil {
			p.home, err = c.nodes[0].mkdir(ctx, catalog.Key{Dir: above, Name: "home"})
		}
		if err == nil {
			err = p.put(ctx, p.home) // takes the first node's lease
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *crowd) registrations() (count int) {
	for _, p := range c.nodes {
		count += p.copies.FullReports()
	}
	return count
}

func (c *crowd) leave() {
	for _, p := range slices.DeleteFunc(c.nodes, func(p *phantom) bool { return p == nil }) {
		p.close()
	}
}

// drive has some nodes repeat an operation, at least once, for a spell. One that
// loses its claim to an overloaded master does not count.
func (c *crowd) drive(label string, nodes []*phantom, operation func(*phantom) error) error {
	var done atomic.Int64
	began, registrations := time.Now(), c.registrations()
	shares, err := cpuShares([]int{c.master.cmd.Process.Pid, os.Getpid()}, func() error {
		return inParallel(len(nodes), len(nodes), func(i int) error {
			for mine := 0; mine == 0 || time.Since(began) < c.spell; {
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
		float64(done.Load())/time.Since(began).Seconds(), 100*shares[0], 100*shares[1], c.registrations()-registrations)
	return nil
}

func (o *options) masterSite() site { return founder(filepath.Join(o.Work, "master"), 7744) }

// startMaster starts blockfs or, since that has no profiler, this program as a node.
func (o *options) startMaster() (*process, error) {
	if o.Profile == "" {
		return o.start(o.masterSite())
	}
	if err := os.Remove(o.Profile); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return o.launch(o.masterSite(), exec.Command("/proc/self/exe", append(os.Args[1:], "--serve")...), func() bool {
		_, err := os.Stat(o.Profile)
		return err == nil
	})
}

func (o *options) serveProfiled(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	return inProcess(ctx, o.masterSite(), func(*node.Node) error {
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
