package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/blockfs/blockfs/fs"
	"github.com/blockfs/blockfs/fs/mount"
	"github.com/blockfs/blockfs/internal/monitor"
	"github.com/blockfs/blockfs/node"
)

type mountCommand struct {
	Dir   string    `arg:"" type:"path" help:"An empty directory."`
	Flags nodeFlags `embed:""`

	// For mount(8), which knows its mounts by their source.
	Source     string `hidden:""`
	Noexec     bool   `hidden:""`
	AllowOther bool   `hidden:""`
}

func (*mountCommand) Help() string {
	return examples(
		"blockfs mount /mnt/blocks --listen 10.0.0.1    # founds a cluster",
		"blockfs mount /mnt/blocks --join 10.0.0.1      # on another machine",
		"blockfs mount /mnt/blocks --memory 8G --disk /ssd/blockfs:500G",
	)
}

// Validate is called by kong.
func (c *mountCommand) Validate() error {
	if c.Dir == "" {
		return errors.New("the mount point's name is empty")
	}
	return nil
}

func (c *mountCommand) Run() error {
	dir, cfg, err := c.Flags.mountConfig(c.Dir)
	if err != nil {
		return err
	}
	if !c.Flags.Foreground && !isDaemon() {
		return startDaemon()
	}
	if err := mount.Prepare(dir); err != nil {
		return err
	}
	var failures mountFailures
	return runNode(cfg, c.Flags.HTTP, failures.list, func(ctx context.Context, n *node.Node) error {
		options := mount.Options{Source: cmp.Or(c.Source, n.Self().Name), NoExec: c.Noexec, AllowOther: c.AllowOther, BackingDirs: cfg.Dirs()}
		mounted, err := fs.Mount(ctx, dir, filesystemOf(n), options, cfg.Log)
		if err != nil {
			return unlessStopped(ctx, err)
		}
		n.ReserveThreads()
		failures.mount.Store(mounted)
		removeRecord, err := mounted.Record(cfg.StateDir)
		defer removeRecord()
		if err != nil { // a node on a full disk must start, for blocks to be removed
			cfg.Log.Debug("cannot record the mount in the state directory", "error", err)
		}
		if err = n.Vote(ctx); err == nil {
			err = reportReady(cfg.StateDir)
		}
		if err == nil {
			select {
			case <-ctx.Done():
			case <-mounted.Done():
			}
		}
		return errors.Join(unlessStopped(ctx, err), mounted.Unmount())
	})
}

type serveCommand struct {
	Flags nodeFlags `embed:""`
}

func (*serveCommand) Help() string {
	return examples(
		"blockfs serve --join 10.0.0.1 --disk /ssd/blockfs",
		"blockfs serve --join 10.0.0.1 --master",
	)
}

func (c *serveCommand) Run() error {
	cfg, err := c.Flags.serveConfig()
	if err != nil {
		return err
	}
	return runNode(cfg, c.Flags.HTTP, new(mountFailures).list, func(ctx context.Context, n *node.Node) error {
		n.ReserveThreads()
		if err := n.Vote(ctx); err != nil {
			return unlessStopped(ctx, err)
		}
		if err := reportReady(cfg.StateDir); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}

// runNode starts a node, calls use, and stops the node. The context of use ends at a
// signal, or when the node has been drained.
func runNode(cfg node.Config, http httpAddress, failures monitor.Failures, use func(context.Context, *node.Node) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	n, err := node.Start(ctx, cfg)
	if err != nil {
		return unlessStopped(ctx, withOccupant(cfg.StateDir, err))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-n.Drained()
		cancel()
	}()
	return errors.Join(http.serveDuring(ctx, n, cfg, failures, use), n.Close())
}

// withOccupant explains a failed start, if another node is still using the state
// directory.
func withOccupant(stateDir string, err error) error {
	occupant, found := mount.FindRunningNode(stateDir)
	if !found {
		return err
	}
	cause, remedy := occupant.Explain()
	return fmt.Errorf("%w: %s. To start it anew, %s", err, cause, remedy)
}

// unlessStopped drops the error of a start that was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// resolve follows the symlinks in as much of an absolute path as can be reached.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// checkOutside refuses a node whose own files would lie under its mount.
func checkOutside(dir string, cfg node.Config) error {
	for _, path := range append(cfg.Dirs(), cfg.SecretFile) {
		if rel, err := filepath.Rel(dir, resolve(path)); err == nil && filepath.IsLocal(rel) {
			return fmt.Errorf("%s is inside the mount point %s", path, dir)
		}
	}
	return nil
}
