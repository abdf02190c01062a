package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
)

// maxComputeRounds bounds the attempts, for a block that is evicted or lost before it can
// be read.
const maxComputeRounds = 3

type computeCommand struct {
	Path    string      `arg:"" help:"The block."`
	Command commandLine `arg:"" sep:"none" help:"After --, a command that prints the block's bytes."`
}

func (*computeCommand) Help() string {
	return examples("blockfs compute /mnt/blocks/sorted -- sort input.txt")
}

func (c *computeCommand) Run() error {
	if strings.HasSuffix(c.Path, "/") {
		return fmt.Errorf("%q names a directory, not a block", c.Path)
	}
	dir, name, err := control.OpenParent(c.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	for round := 1; ; round++ {
		if _, err := control.Put(dir, []string{name}, true, c.compute); err != nil {
			return err
		}
		file, err := os.Open(c.Path)
		if err == nil {
			defer file.Close()
			return block.CopyChunks(os.Stdout, file)
		}
		if round == maxComputeRounds || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EIO) {
			return control.Explain(c.Path, err)
		}
	}
}

// compute runs the command, and copies its output to the block. The command gets a pipe
// rather than the file, so that a failed write cannot go unnoticed, and so that the output
// ends only when all its writers have closed it.
func (c *computeCommand) compute(files []io.Writer) error {
	out := &recordingWriter{Writer: files[0]}
	err := c.Command.run(out)
	if out.failure != nil { // it also explains the command's death by SIGPIPE
		return out.failure
	}
	return err
}

type recordingWriter struct {
	io.Writer
	failure error
}

func (w *recordingWriter) Write(p []byte) (n int, err error) {
	n, w.failure = w.Writer.Write(p)
	return n, w.failure
}
