package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/blockfs/blockfs/internal/control"
)

type warmCommand struct {
	Paths []string `arg:"" name:"path" sep:"none" help:"Blocks, or directories of them."`
	All   bool     `help:"Copy to every live node, not just this one."`
}

func (*warmCommand) Help() string {
	return examples(
		"blockfs warm /mnt/blocks/dataset",
		"blockfs warm --all /mnt/blocks/broadcast_0",
	)
}

// Run warms the blocks that it can, and fails if there were others.
func (c *warmCommand) Run() error {
	bar := newProgress()
	defer bar.close()
	paths, failures := filesUnder(c.Paths)
	for i, path := range paths {
		bar.show("copying blocks", i, len(paths))
		failures = append(failures, c.warm(path))
	}
	return errors.Join(failures...)
}

func filesUnder(tops []string) (paths []string, failures []error) {
	for _, top := range tops {
		if info, err := os.Stat(top); err != nil || !info.IsDir() {
			paths = append(paths, top)
			continue
		}
		// The slash follows a symlink that was named.
		_ = filepath.WalkDir(top+"/", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				paths = append(paths, path)
			}
			failures = append(failures, err)
			return nil
		})
	}
	return paths, failures
}

func (c *warmCommand) warm(path string) error {
	file, err := openBlock(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = control.Warm.Call(file, c.All)
	return err
}
