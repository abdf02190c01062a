package mount

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/device"
)

// Probe tests whether a node could be mounted here. It mounts an empty filesystem on a
// temporary directory, with a node's options, and offers the kernel some files for
// passthrough. It returns the kernel's first refusal of one.
func Probe(backing []*os.File) (refusal, err error) {
	dir, err := os.MkdirTemp("", "blockfs-trial-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(dir)
	empty := func(*device.Conn) fuse.RawFileSystem { return fuse.NewDefaultRawFileSystem() }
	var options Options
	for _, file := range backing {
		options.BackingDirs = append(options.BackingDirs, filepath.Dir(file.Name()))
	}
	m, err := Serve(dir, empty, options, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, fmt.Errorf("a trial mount failed: %w", err)
	}
	for _, file := range backing {
		if _, refusal := m.conn.RegisterBacking(file); refusal != nil {
			return refusal, m.Unmount()
		}
	}
	return nil, m.Unmount()
}
