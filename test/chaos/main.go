// Command chaos runs clients on a cluster of real nodes while it breaks things,
// one or two at a time, and checks what the clients saw. scripts/chaos builds it,
// and gives it namespaces of its own and a directory to work in.
//
// A run is a series of cycles. In each the clients start, a fault begins and
// ends, the clients stop, and the cluster must become whole. Then every name is
// read, and the history of each must be linearizable. Logs and databases that
// were held open meanwhile must have every record that was acknowledged.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/internal/harness"
)

// exitBreach is the exit status if a block was lost or a client saw what it must not.
const exitBreach = 3

// breach is such a failure. Any other may be that of the machine or of this program.
type breach struct{ error }

func (breach) ExitCode() int { return exitBreach }

type options struct {
	Run     runCommand     `cmd:"" default:"withargs" help:"Check the cluster through faults (the default)."`
	Measure measureCommand `cmd:"" help:"Time failover and repair."`
	Soak    soakCommand    `cmd:"" help:"Check that a long load leaves memory, descriptors and goroutines flat."`

	Seed    uint64 `default:"1" help:"Decides the faults, their victims and lengths, and each client's choices."`
	Masters int    `default:"3" enum:"1,3,5" help:"How many of the five nodes are masters: ${enum}."`

	// These are for scripts/chaos.
	Check   bool   `hidden:"" help:"Only check the flags."`
	Work    string `hidden:"" help:"An empty directory."`
	Blockfs string `hidden:"" help:"The program to test."`
}

func main() {
	if os.Getenv(launcherVariable) != "" {
		serveLaunches()
		return
	}
	if os.Getenv(stateDiskVariable) != "" {
		if err := serveStateDisk(os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	var opts options
	cli := kong.Parse(&opts, kong.Name("scripts/chaos"), kong.Vars{"kinds": strings.Join(namesOf(kinds), ", ")})
	if !opts.Check {
		cli.FatalIfErrorf(run(cli, opts))
	}
}

func run(cli *kong.Context, opts options) error {
	if !harness.Isolated() || opts.Work == "" {
		return errors.New("run this through scripts/chaos")
	}
	c, err := newCluster(opts)
	if err != nil {
		return err
	}
	// The timings and the soak have their state on a real filesystem, as users do.
	_, breakableState := cli.Selected().Target.Interface().(runCommand)
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() {
		err := c.start(breakableState)
		if err == nil {
			err = cli.Run(c, newLoad(c, opts.Seed))
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = errors.New("the run was stopped, or reached its time limit")
	}
	if err != nil {
		c.explain()
	}
	return err
}
