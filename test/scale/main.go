// Command scale measures blockfs with many blocks and with many nodes. scripts/scale runs it in
// namespaces of its own, so no node outlives it.
package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Parts     []string      `default:"blocks,commands,nodes,simulated" enum:"blocks,commands,nodes,simulated,fsck" help:"What to measure (${default}), or fsck for that command alone."`
	Blocks    int           `default:"1000000" help:"Blocks in the large cluster (${default}). Each takes a page of disk."`
	Nodes     int           `default:"50" help:"Real nodes (${default})."`
	Simulated int           `default:"1000" help:"Simulated nodes (${default})."`
	Period    time.Duration `name:"spell" default:"5s" help:"How long to watch idle nodes, and each load of simulated ones (${default})."`
	Keep      string        `type:"path" placeholder:"DIR" help:"Keep the large cluster here, so that the next run need not fill it."`
	Profile   string        `type:"path" placeholder:"FILE" help:"Write a CPU profile of the master that the simulated nodes drive."`

	Work    string `hidden:"" required:""`
	Blockfs string `hidden:"" required:""`
	Serve   bool   `hidden:""` // act as the master that --profile profiles
}

const description = `Measures blockfs with many blocks and with many nodes.

BLOCKFS names a binary to use instead of building one. The nodes' state is under
TMPDIR (/var/tmp). SCALE_TIME_LIMIT (20m) bounds the run.`

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("scripts/scale"), kong.Description(description))
	cli.FatalIfErrorf(o.run(context.Background()))
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Blocks < fewBlocks || min(o.Nodes, o.Simulated) < fewNodes || o.Period <= 0 {
		return fmt.Errorf("want at least %d blocks, %d nodes of each kind, and a --spell above 0", fewBlocks, fewNodes)
	}
	return nil
}

func (o *options) run(ctx context.Context) error {
	if o.Serve {
		return o.serveProfiled(ctx)
	}
	for _, part := range []struct {
		name    string
		measure func(context.Context) error
	}{{"blocks", o.measureBlocks}, {"commands", o.measureCommands}, {"nodes", o.measureNodes}, {"simulated", o.measureSimulated}, {"fsck", o.measureFsck}} {
		if slices.Contains(o.Parts, part.name) {
			if err := part.measure(ctx); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

const labelWidth = 38

// row prints one line of the results.
func row(label, format string, values ...any) {
	fmt.Printf("  %-*s %s\n", labelWidth, label, fmt.Sprintf(format, values...))
}
