package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/blockfs/blockfs/internal/control"
)

var errDirectory = errors.New("a directory, not a block")

// checkBlock fails unless a path leads to a regular file.
func checkBlock(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return control.Explain(path, err)
	case info.IsDir():
		return fmt.Errorf("%q is %w", path, errDirectory)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%q is a special file, not a block", path)
	}
	return nil
}

// openBlock opens a regular file to read it. It checks the type first, since the open of
// a FIFO would wait for a writer.
func openBlock(path string) (*os.File, error) {
	if err := checkBlock(path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return file, control.Explain(path, err)
}
