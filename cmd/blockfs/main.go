// Command blockfs pools the memory and disks of a group of machines into one
// mounted directory.
package main

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	kongcompletion "github.com/jotaen/kong-completion"
)

type commands struct {
	Mount   mountCommand   `cmd:"" help:"Run a node, and mount the cluster on a directory. Returns once the mount works; umount stops the node."`
	Serve   serveCommand   `cmd:"" help:"Run a node without a mount, in the foreground."`
	Status  statusCommand  `cmd:"" help:"Show the nodes, their memory and disk, and the health of the blocks."`
	Top     topCommand     `cmd:"" help:"Watch each node's throughput, hits, evictions and transfers."`
	Locate  locateCommand  `cmd:"" help:"Show the size, level and copies of blocks."`
	Compute computeCommand `cmd:"" help:"Print a block. If it is missing or lost, one caller in the cluster runs a command to make it, while the rest wait."`
	Wait    waitCommand    `cmd:"" help:"Return once blocks have been published."`
	Take    takeCommand    `cmd:"" help:"Print a block, then remove it. Of several takers, one gets it."`
	Warm    warmCommand    `cmd:"" help:"Copy blocks to this node, or to all."`
	Rm      rmCommand      `cmd:"" help:"Remove an RDD, shuffle or broadcast in one step."`
	Shuffle shuffleCommand `cmd:"" help:"Write, read and list map outputs."`
	Reserve reserveCommand `cmd:"" help:"Lend some of this node's memory tier to a command while it runs."`

	Drain   drainCommand   `cmd:"" help:"Move a node's blocks to the others, and stop it."`
	Forget  forgetCommand  `cmd:"" help:"Give up on a node that is away, and repair what it had."`
	Fsck    fsckCommand    `cmd:"" help:"Check the catalog, and every copy against its checksums."`
	Bench   benchCommand   `cmd:"" help:"Measure how fast a mount writes, reads and removes blocks."`
	Backup  backupCommand  `cmd:"" help:"Save the catalog: all names and attributes, but no block's bytes."`
	Recover recoverCommand `cmd:"" help:"Make a stopped node the only master, after a majority of the masters is lost for good."`
	Doctor  doctorCommand  `cmd:"" help:"Check what a node needs to start and to be fast, and say how to fix each."`
	Manual  manualCommand  `cmd:"" hidden:""`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	if slices.Contains(helperNames, filepath.Base(os.Args[0])) {
		os.Exit(runMountHelper(commandNamed(newParser(&commands{}), "mount")))
	}
	parser := newParser(tableFor(os.Args[1:]))
	kongcompletion.Register(parser) // answers a shell that asks, and exits
	invocation, err := parser.Parse(os.Args[1:])
	if err != nil {
		parser.Errorf("%s", err)
		os.Exit(usageStatus)
	}
	err = invocation.Run()
	exitAsChild(err)
	parser.FatalIfErrorf(err)
}

// tableFor returns the struct of commands for kong to parse. It has only the command that
// args names, because kong would spend a fifth of a short command's time on the others.
func tableFor(args []string) any {
	all := reflect.TypeFor[commands]()
	named, found := all.FieldByNameFunc(func(name string) bool { return len(args) > 0 && strings.ToLower(name) == args[0] })
	version, _ := all.FieldByName("Version")
	if !found || named.Name == version.Name || named.Name == "Manual" { // which describes them all
		return &commands{}
	}
	return reflect.New(reflect.StructOf([]reflect.StructField{named, version})).Interface()
}

func newParser(table any) *kong.Kong {
	parser := kong.Must(table,
		kong.Name("blockfs"),
		kong.Description(summary),
		kong.HelpOptions{Compact: true},
		verbatimStrings,
		kong.NamedMapper("path", verbatim(kong.ExpandPath)),
		kong.NamedMapper("nodepath", kong.MapperFunc(decodeNodePath)),
		kong.Vars{"version": version()},
	)
	parser.Model.Detail = description + "\n\n" + firstSteps + "\n\n" + exitStatuses
	return parser
}

func commandNamed(parser *kong.Kong, name string) *kong.Node {
	all := parser.Model.Children
	return all[slices.IndexFunc(all, func(command *kong.Node) bool { return command.Name == name })]
}
