package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/blockfs/blockfs/internal/wire"
)

const (
	summary     = "Pools the memory and disks of a group of machines into one mounted directory."
	description = "Each machine runs a node, which mounts the cluster on a directory. A file there is a block, which is kept in memory, " +
		"on disk or both, on as many nodes as its storage level asks. Set the level of a file or directory as its attribute " +
		"user.blockfs.level: MEMORY_ONLY, MEMORY_AND_DISK, their compressed _SER forms, or DISK_ONLY, then _N for N copies."

	exitStatuses = "The exit status is 0 for success, 80 for a bad command line, variable or configuration file, and 1 for " +
		"other failures. compute and reserve end as their command does. Ctrl-C ends a command by SIGINT, " +
		"which a shell shows as 130; a running node stops cleanly, with 0."
	usageStatus = 80
)

var firstSteps = examples(
	"blockfs mount /mnt/a                     # founds a cluster",
	"blockfs mount /mnt/b --join 127.0.0.1    # a second node",
	"setfattr -n user.blockfs.level -v MEMORY_AND_DISK_2 /mnt/a",
	"cp part-7 /mnt/a/rdd_3_7",
	"blockfs status /mnt/b",
)

// examples formats the last part of a command's help. The tests parse each example.
func examples(lines ...string) string { return "Examples:\n\n\t" + strings.Join(lines, "\n\t") }

// version describes this build. The Go tool records the commit's tag, or else its time and
// hash.
func version() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("blockfs %s, protocol %d, %s", info.Main.Version, wire.ProtocolVersion, info.GoVersion)
}
