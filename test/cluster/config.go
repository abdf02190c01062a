// Package cluster runs real blockfs nodes for the Go tests and measurements, as
// scripts/lib/nodes.bash does for the shell. A cluster is some Nodes with the
// same secret, all but the first of which join another.
//
// A Node owns its process. Its methods may be called concurrently, but only one
// goroutine at a time may start it or stop it. Nothing here cleans up after a
// program that dies, so run under scripts/isolate.
package cluster

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/blockfs/blockfs/test/harness"
)

// FounderAddress is where the first node of a cluster listens, unless it is told otherwise.
const FounderAddress = "127.0.0.1:7740"

// Config describes a node. Program, Name, Dir and Poller are required.
type Config struct {
	Program string // the blockfs binary
	Name    string
	Dir     string         // holds the mount point, which is Dir/Name
	Poller  harness.Poller // for the node to start and to stop

	StateDir   string // default: Dir/Name.state
	SecretFile string // default: Dir/secret
	// LogFile is where the log is read. By default that is Dir/Name.log, or the
	// file that a detached node writes in its state directory.
	LogFile string

	Listen, Join string
	Flags        []string // any others of blockfs mount
	// SameHost leaves the node on this machine's host name. Otherwise its host is
	// its own name, so that it reads other nodes' copies over TCP and not from their files.
	SameHost bool
	NetNS    string // the file of a network namespace to run in
	// Under is the start of a command line that runs the rest, in the same process.
	Under []string

	// Launcher, if set, runs all the node's commands, and the node detaches as it does
	// for a user. Otherwise the node is a child of this process, in the foreground.
	Launcher *harness.Launcher
	// Command, if set, runs in place of blockfs mount.
	Command []string
}

func (c Config) detaches() bool { return c.Launcher != nil }

func (c Config) mountPoint() string { return filepath.Join(c.Dir, c.Name) }

func (c Config) withDefaults() Config {
	c.StateDir = cmp.Or(c.StateDir, c.mountPoint()+".state")
	c.SecretFile = cmp.Or(c.SecretFile, filepath.Join(c.Dir, "secret"))
	if c.detaches() {
		c.LogFile = cmp.Or(c.LogFile, filepath.Join(c.StateDir, "log"))
	} else {
		c.LogFile = cmp.Or(c.LogFile, c.mountPoint()+".log")
	}
	return c
}

// commandLine returns the command that starts the node.
func (c Config) commandLine() []string {
	if c.Command != nil {
		return c.Command
	}
	line := slices.Clone(c.Under)
	if c.NetNS != "" {
		line = append(line, "nsenter", "--net="+c.NetNS)
	}
	line = append(line, c.Program, "mount", c.mountPoint(), "--name", c.Name, "--state-dir", c.StateDir, "--secret-file", c.SecretFile)
	if !c.detaches() {
		line = append(line, "--foreground")
	}
	if !c.SameHost {
		line = append(line, "--host", c.Name)
	}
	if c.Listen != "" {
		line = append(line, "--listen", c.Listen)
	}
	if c.Join != "" {
		line = append(line, "--join", c.Join)
	}
	return append(line, c.Flags...)
}
