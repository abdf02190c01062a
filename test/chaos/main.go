// Command chaos runs clients on a cluster of real nodes while it injects faults,
// one or two at a time, and checks what the clients saw. scripts/chaos builds it,
// and gives it namespaces of its own and a directory to work in.
//
// A run is a series of cycles (cycle.go). In each, the clients start, a fault begins
// and ends, the clients stop, and the cluster must become healthy: all its members
// are back, and every block has its replicas. An audit then reads every name, whose
// history must be linearizable (load.go, register.go). Logs and databases that were
// open throughout must have every record that was acknowledged (openload.go).
// Only a power cut to a majority of the masters may undo anything (power.go, outage.go).
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// exitViolation is the exit status after a violation.
const exitViolation = 3

// violation is a broken guarantee: a block was lost, or a client saw what it must not.
// Any other error may be the fault of the machine, or of this program.
type violation struct{ error }

// ExitCode is called by kong.
func (violation) ExitCode() int { return exitViolation }

func isViolation(err error) bool {
	_, is := errors.AsType[violation](err)
	return is
}

var poller = harness.Poller{Timeout: 45 * time.Second, Interval: 100 * time.Millisecond}

func eventually(check func() error) error { return poller.Until(check) }

// unlessHung makes a call, and fails if it does not return.
func unlessHung(what string, call func() error) error {
	return harness.Within(poller.Timeout, what, call)
}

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
	harness.ServeLauncher()
	if os.Getenv(stateServerVariable) != "" {
		if err := serveStateDisk(os.Args[1]); err != nil {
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
	// The commands measure and soak keep the nodes' state on a real filesystem, as users do.
	_, withStateDisks := cli.Selected().Target.Interface().(runCommand)
	tb, err := newTestbed(opts, withStateDisks)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() {
		err := tb.start()
		if err == nil {
			err = cli.Run(tb, newLoad(tb, opts.Seed))
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = errors.New("the run was stopped, or reached its time limit")
	}
	if err != nil {
		tb.saveEvidence()
	}
	return err
}
