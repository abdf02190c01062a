package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/adrg/xdg"
	"github.com/alecthomas/kong"

	"github.com/blockfs/blockfs/internal/config"
)

// BeforeResolve loads the configuration file, once the command line has been read.
func (f *nodeFlags) BeforeResolve(ctx *kong.Context) error {
	flags := settable(ctx.Selected())
	if err := config.CheckVariables(os.Environ(), flags); err != nil {
		return err
	}
	own := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == "config" })
	named := ctx.FlagValue(flags[own]).(string)
	file, err := config.Load(cmp.Or(named, defaultConfig(os.Geteuid())), slices.Delete(flags, own, own+1))
	if err == nil {
		ctx.AddResolver(file)
	} else if named == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// settable lists the flags of a command that can also be set by a variable, or by a key in
// the configuration file.
func settable(command *kong.Node) []*kong.Flag {
	return slices.DeleteFunc(slices.Clone(command.Flags), func(flag *kong.Flag) bool { return len(flag.Envs) == 0 })
}

// defaultConfig returns the path of the configuration file. For root it ignores the
// environment, which su and sudo -E take from another user.
func defaultConfig(uid int) string {
	if uid == 0 {
		return "/etc/blockfs/config.toml"
	}
	return filepath.Join(xdg.ConfigHome, "blockfs", "config.toml")
}
