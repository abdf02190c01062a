// Command blockfs pools the memory and disks of a group of machines into one
// mounted directory.
package main

import (
	"reflect"
	"runtime/debug"

	"github.com/alecthomas/kong"
)

type commands struct {
	Mount  mountCommand  `cmd:"" help:"Run a node, and mount the cluster on a directory. Returns once the mount works; umount stops the node."`
	Serve  serveCommand  `cmd:"" help:"Run a node without a mount, in the foreground."`
	Status statusCommand `cmd:"" help:"Show the nodes, their memory and disk, and the health of the blocks."`
	Locate locateCommand `cmd:"" help:"Show the size, level and copies of blocks."`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	info, _ := debug.ReadBuildInfo()
	invocation := kong.Parse(&commands{},
		kong.Name("blockfs"),
		kong.Description("Pools the memory and disks of a group of machines into one mounted directory."),
		kong.KindMapper(reflect.String, verbatim(func(arg string) string { return arg })),
		kong.NamedMapper("path", verbatim(kong.ExpandPath)),
		kong.Vars{"version": "blockfs " + info.Main.Version},
	)
	invocation.FatalIfErrorf(invocation.Run())
}
