package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/node"
)

type backupCommand struct {
	Path string `arg:"" help:"Any path in a mount."`
	File string `arg:"" type:"path" help:"The file to write, outside the mount. It is replaced in one step, and only its owner can read it."`
}

func (*backupCommand) Help() string {
	return examples("blockfs backup /mnt/blocks /var/backups/catalog.backup")
}

func (c *backupCommand) Run() error {
	if _, err := callIn(filepath.Dir(c.File), control.Reserve, 0); err == nil {
		return fmt.Errorf("%q is in a blockfs mount, where it would be lost with the catalog", c.File)
	}
	if info, err := os.Lstat(c.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%q is not a regular file", c.File)
	}
	spinner := newSpinner("copying the catalog")
	backup, err := callNear(c.Path, control.Backup, control.None{})
	spinner.close()
	if err != nil {
		return err
	}
	return uninterrupted(func() error { return statedir.WriteFile(c.File, backup) })
}

type recoverCommand struct {
	Node stoppedNode `embed:""`
	From string      `type:"path" placeholder:"FILE" help:"A backup to start from. Default: the catalog that this master has."`
}

func (*recoverCommand) Help() string {
	return "Give it the flags that the node is mounted with, and then mount the node as usual. " +
		"The other nodes return by themselves. Changes that the recovered catalog lacks are lost, " +
		"and their replicas are moved to lost+found on each disk.\n\n" + examples(
		"blockfs recover /mnt/blocks",
		"blockfs recover /mnt/blocks --from /var/backups/catalog.backup",
	)
}

func (c *recoverCommand) Run() error {
	_, cfg, err := c.Node.config()
	if err != nil {
		return err
	}
	var backup io.Reader
	if c.From != "" {
		file, err := os.Open(c.From)
		if err != nil {
			return err
		}
		defer file.Close()
		backup = file
	}
	spinner := newSpinner("recovering the catalog")
	names, err := node.Recover(cfg, backup)
	spinner.close()
	if err == nil {
		_, err = fmt.Printf("recovered %d names; this node is now the only master: start it as usual\n", names)
	}
	return err
}
