package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/blockfs/blockfs/internal/fstab"
)

// helperNames are those that mount(8) runs this program by: for the type blockfs, and for
// fuse.blockfs, which is what the mount table shows.
var helperNames = []string{"mount.blockfs", "mount.fuse.blockfs"}

// The exit statuses that mount(8) documents.
const (
	helperMisused = 1
	helperFailed  = 32
)

// mountHelper is the command line that mount(8) gives.
type mountHelper struct {
	Source  string `arg:"" help:"Members of the cluster to join, or 'none'."`
	Dir     string `arg:"" help:"An empty directory."`
	Options string `short:"o" placeholder:"KEY=VALUE,..." help:"The flags of 'blockfs mount', without their dashes."`
	Sloppy  bool   `short:"s" help:"Pass over unknown options."`
	Fake    bool   `short:"f" help:"Do not mount."`
	Type    string `short:"t" hidden:""`
	NoMtab  bool   `short:"n" hidden:""`
	Verbose bool   `short:"v" hidden:""`
}

// runMountHelper runs this program as mount(8)'s helper, and returns the exit status. The
// flags of the mount command are the options that it accepts.
func runMountHelper(mount *kong.Node) int {
	var helper mountHelper
	parser := kong.Must(&helper, kong.Name(helperNames[0]), verbatimStrings)
	_, err := parser.Parse(os.Args[1:])
	if err == nil {
		err = helper.mount(mount)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok { // it has said why
		if exit.ExitCode() == usageStatus {
			return helperMisused
		}
		return helperFailed
	} else if err != nil {
		parser.Errorf("%s", err)
		return helperMisused
	}
	return 0
}

func (h *mountHelper) mount(command *kong.Node) error {
	var known []string
	for _, flag := range settable(command) {
		known = append(known, flag.Name)
	}
	flags, err := fstab.Entry{Source: h.Source, Options: h.Options, Sloppy: h.Sloppy}.Flags(known)
	if err != nil || h.Fake {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := restoreHome(); err != nil {
		return err
	}
	// mount(8) must return, whatever the configuration file says.
	return commandLine(slices.Concat([]string{self, command.Name, h.Dir}, flags, []string{"--foreground=false"})).run(os.Stdout)
}

// restoreHome sets HOME again, because mount(8) removes it for a user who is not root.
func restoreHome() error {
	if os.Geteuid() == 0 || os.Getenv("HOME") != "" {
		return nil
	}
	account, err := user.Current()
	if err != nil {
		return fmt.Errorf("find the user's home directory: %w", err)
	}
	return os.Setenv("HOME", account.HomeDir)
}
